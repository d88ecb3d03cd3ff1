"""Tables, archives, audio, image formats and class directories give the profile of the same data as a .npy stack."""

import json
import re
import wave

import numpy as np
import pytest
from PIL import Image

from bundles import make_normal_array, save_model
from support import FASHION, run_onnxruntime, run_tool


@pytest.fixture(autouse=True)
def change_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def make_model(tmp_path):
    def save_position_sensitive_model(*shape):
        """Each element has its own weight, so that the profile depends on the order of the elements."""
        size = np.prod(shape[1:])
        weights = ", ".join(f"{value:.4f}" for value in make_normal_array(size * 2, seed=7))
        graph = f"""g (float{list(shape)} x) => (float[1, 2] y) <float[{size}, 2] w = {{{weights}}}> {{
            flat = Flatten(x) y = MatMul(flat, w) }}"""
        save_model(tmp_path / "m.onnx", graph)

    return save_position_sensitive_model


def run_profiler(dataset, *flags, status=0):
    flags = [f"-input-dataset={dataset}", "-min-sqnr=0", "-backend=Interpreter", "-dump-profile=p.yaml", *flags]
    return run_tool("model-profiler", "-m", "m.onnx", *flags, status=status)


def make_profile(dataset, *flags):
    run_profiler(dataset, *flags)
    with open("p.yaml") as file:
        return file.read()


def make_stack_profile(array, *flags):
    np.save("stack.npy", array)
    return make_profile("stack.npy", *flags)


def get_error(dataset, *flags):
    return run_profiler(dataset, *flags, status=1).stderr


def format_table(rows, header, template="{values}", separator=",", decimal_mark="."):
    lines = [header] if header else []
    for index, row in enumerate(rows):
        values = separator.join(f"{value:.9g}".replace(".", decimal_mark) for value in row)
        lines.append(template.format(index=index, time=20 * index, label=index % 2, values=values))
    return "\n".join(lines) + "\n"


ROWS = make_normal_array(12, 3)
TABLES = {
    "bare": format_table(ROWS, None),
    "logger": format_table(ROWS, "timestamp_ms,a,b,c", "{time},{values}"),
    "metadata": format_table(ROWS, "Log 7\nRate,50\n\nTime (s),a,b,c\ns,g,g,g", "{time},{values},"),
    "dates": format_table(ROWS, "when,a,b,c,label", "2024-01-05 10:00:{index:02},{values},{label}"),
    "decimal commas": format_table(ROWS, "\ufeffsep=;\nt;a;b;c", "{time};{values}\r", ";", ","),
    "quoted decimal commas": format_table(ROWS, '"a","b","c"', '"{values}"', '","', ","),
    "pandas": format_table(ROWS, ",a,b,c", "{index},{values}"),
    "pandas tabs": format_table(ROWS, "\ta\tb\tc", "{index}\t{values}", "\t"),
    "pandas without names": format_table(ROWS, "0,1,2"),
    "R": format_table(ROWS, '"a" "b" "c"', '"{index}" {values}', " "),
    "savetxt": format_table(ROWS, "# t a b c", "{time}  {values}", "   "),
}


@pytest.mark.parametrize("name", TABLES)
def test_table_rows_are_samples(name, make_model, tmp_path):
    make_model(1, 3)
    (tmp_path / "log.csv").write_text(TABLES[name])
    assert make_profile("log.csv") == make_stack_profile(ROWS)


@pytest.mark.parametrize("is_channels_first", [False, True])
def test_table_rows_become_windows(is_channels_first, make_model, tmp_path):
    windows = ROWS[:10].reshape(2, 5, 3)
    windows = windows.transpose(0, 2, 1) if is_channels_first else windows
    make_model(1, *windows.shape[1:])
    (tmp_path / "log.csv").write_text(TABLES["logger"])
    (tmp_path / "logs").mkdir()
    for index in range(2):
        (tmp_path / f"logs/{index}.csv").write_text(format_table(ROWS[5 * index :][:7], "a,b,c"))
    assert make_profile("log.csv") == make_profile("logs") == make_stack_profile(windows)


def test_feature_columns_are_selected_by_title_or_number(make_model, tmp_path):
    make_model(1, 2)
    (tmp_path / "log.csv").write_text(TABLES["logger"])
    assert "1 ('timestamp_ms'), 2 ('a'), 3 ('b'), 4 ('c')" in get_error("log.csv")
    assert make_profile("log.csv", "-feature-columns=C,a") == make_stack_profile(ROWS[:, [2, 0]])
    assert make_profile("log.csv", "-feature-columns=3-4") == make_stack_profile(ROWS[:, 1:])
    assert make_profile("log.csv", "-feature-columns=b", "-feature-columns=c") == make_profile("stack.npy")
    assert "'d' in -feature-columns selects no column" in get_error("log.csv", "-feature-columns=a,d")
    assert "selects 3 columns" in get_error("log.csv", "-feature-columns=2-4")
    assert "does nothing" in get_error("stack.npy", "-feature-columns=1")


def test_each_table_has_its_own_feature_columns(tmp_path):
    save_model(tmp_path / "m.onnx", "g (float[1, 2] u, float[1, 1] v) => (float[1, 2] y) { y = Sub(u, v) }")
    (tmp_path / "log.csv").write_text(TABLES["logger"])
    np.savez("rows.npz", u=ROWS[:, 1:], v=ROWS[:, :1])
    flags = ["-feature-columns=a", "-input-dataset=u,log.csv", "-feature-columns=b,c"]
    assert make_profile("v,log.csv", *flags) == make_profile("rows.npz")


@pytest.mark.parametrize("header", ["timestamp_ms,a,b,c", "Zeit,a,b,c", None])
def test_a_timestamp_is_not_a_feature_even_if_the_count_fits(header, make_model, tmp_path):
    make_model(1, 4)
    (tmp_path / "log.csv").write_text(format_table(ROWS, header, "{time},{values}"))
    assert "the feature columns are ambiguous" in get_error("log.csv")


@pytest.mark.parametrize("times", [[0, 20, 40], range(30, 0, -1), [*range(15)] * 2, sorted([*range(10)] * 3)])
def test_an_untitled_clock_is_recognized_by_its_values(times, make_model):
    make_model(1, 3)
    np.savetxt("log.csv", np.column_stack([make_normal_array(len(times), 2), times]), delimiter=",")
    assert "column 3 rises or falls steadily" in get_error("log.csv")


@pytest.mark.parametrize(
    ("line_number", "line", "expected"),
    [
        (5, "60,1,,3", "'' in line 5, column 3 ('b')"),
        (2, "0,nan,2,3", "'nan' in line 2, column 2 ('a')"),
        (2, "0,1,2", "line 2 has 3 fields"),
        (13, "220,1,2,3,4", "line 13 has 5 fields"),
        (5, '60,"1,234",2,3', "'1,234' in line 5"),
    ],
)
def test_a_bad_row_is_named(line_number, line, expected, make_model, tmp_path):
    make_model(1, 3)
    lines = TABLES["logger"].splitlines()
    lines[line_number - 1] = line
    (tmp_path / "log.csv").write_text("\n".join(lines))
    error = get_error("log.csv")
    assert "'log.csv'" in error and expected in error


@pytest.mark.parametrize("line", ["nan,nan,nan", "#DIV/0!,1,2"])
def test_a_row_of_error_values_is_not_a_title_or_comment(line, make_model, tmp_path):
    make_model(1, 3)
    (tmp_path / "log.csv").write_text(format_table(ROWS, f"a,b,c\n{line}"))
    assert "in line 2, column 1 ('a'), is not a finite number" in get_error("log.csv")


def test_tables_and_archives_hold_labels(fashion_mnist_samples, tmp_path):
    images, labels = fashion_mnist_samples
    hit_count = sum(run_onnxruntime(FASHION, [images[[k]]])[0].argmax() == labels[k] for k in range(40))
    header = ",".join(["label", *(f"pixel{index}" for index in range(784))])
    (tmp_path / "test.csv").write_text(format_table(np.column_stack([labels, images.reshape(40, -1)]), header))
    np.savez("test.npz", images=images, labels=labels)
    for dataset in ["test.csv", "test.npz"]:
        flags = ["-m", FASHION, f"-input-dataset={dataset}", "-backend=Interpreter"]
        assert f"({hit_count} of 40)" in run_tool("image-classifier", *flags).stdout


def test_archive_keys_name_the_inputs(tmp_path):
    save_model(tmp_path / "m.onnx", "g (float[1, 2] a, float[1, 2] b) => (float[1, 2] y) { y = Sub(a, b) }")
    a, b = make_normal_array(4, 2), make_normal_array(4, 2, seed=1)
    np.save("a.npy", a)
    np.save("b.npy", b)
    np.savez("stored.npz", b=b, a=a)
    np.savez_compressed("compressed.npz", b=np.asfortranarray(b), a=a[:, None], notes=["text"])
    np.savez("unnamed.npz", a)
    (tmp_path / "each").mkdir()
    for index in range(4):
        np.savez(f"each/{index}.npz", a=a[index], b=b[index])
    expected = make_profile("a,a.npy", "-input-dataset=b,b.npy")
    for dataset in ["stored.npz", "compressed.npz", "each"]:
        assert make_profile(dataset) == expected, dataset
    assert make_profile("a,unnamed.npz", "-input-dataset=stored.npz") == expected
    assert "no array for input 'a'; its keys are 'arr_0'" in get_error("unnamed.npz")
    (tmp_path / "damaged.npz").write_bytes((tmp_path / "stored.npz").read_bytes().replace(a.tobytes(), b.tobytes()))
    assert "'damaged.npz' is damaged" in get_error("damaged.npz")


def save_wav(path, levels, rate=16000):
    with wave.open(str(path), "wb") as file:
        file.setparams((levels.shape[1], 2, rate, 0, "NONE", ""))
        file.writeframes(levels.astype("<i2").tobytes())


def test_audio_is_cut_into_frames(make_model, tmp_path):
    levels = np.random.default_rng(0).integers(-32768, 32768, (35, 2))
    (tmp_path / "clips").mkdir()
    save_wav("clips/0.wav", levels)
    save_wav("clips/1.wav", levels[:5])
    frames = np.concatenate([levels[:32], levels[:5], np.zeros((11, 2))]).reshape(3, 16, 2) / 32768
    for stack in [frames.transpose(0, 2, 1), frames.mean(axis=2)]:
        make_model(1, *stack.shape[1:])
        assert make_profile("clips") == make_stack_profile(stack)

    save_wav("clips/2.wav", levels, rate=8000)
    assert "'clips/2.wav' has a sample rate of 8000 Hz" in get_error("clips")
    (tmp_path / "clips/2.wav").write_bytes((tmp_path / "clips/0.wav").read_bytes()[:-40])
    assert "'clips/2.wav' (it is truncated)" in get_error("clips")
    make_model(1, 7, 5)
    assert "not that of raw audio" in get_error("clips/0.wav")


PIXELS = np.random.default_rng(0).integers(0, 256, (3, 9, 7, 4), np.uint8)


def save_images(directory, extension, mode, **options):
    directory.mkdir()
    for index, pixels in enumerate(PIXELS):
        Image.fromarray(pixels).convert(mode).save(directory / f"{index}.{extension}", **options)
    return directory


def make_rotation_exif():
    exif = Image.Exif()
    exif[0x112] = 6
    return exif


@pytest.mark.parametrize(
    ("extension", "mode", "options"),
    [
        ("bmp", "RGB", {}),
        ("BMP", "L", {}),
        ("bmp", "1", {}),
        ("webp", "RGBA", {"lossless": True, "exact": True}),
        ("webp", "RGB", {"lossless": True, "exif": make_rotation_exif()}),
        ("tif", "RGBA", {"compression": "tiff_lzw"}),
        ("tiff", "L", {"exif": make_rotation_exif()}),
    ],
)
def test_image_formats_match_png(extension, mode, options, make_model, tmp_path):
    make_model(1, 3, 5, 5)
    directory = save_images(tmp_path / "images", extension, mode, **options)
    reference = save_images(tmp_path / "png", "png", mode, exif=options.get("exif"))
    assert make_profile(directory, "-image-mode=0to1") == make_profile(reference, "-image-mode=0to1")
    path = directory / f"1.{extension}"
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 3 // 4 - 20])
    assert re.search(f"1.{extension}': .* damaged", get_error(directory, "-image-mode=0to1"))


def test_a_16_bit_tiff_keeps_its_precision(make_model):
    make_model(1, 1, 5, 5)
    levels = np.random.default_rng(0).integers(0, 1 << 16, (5, 5), np.uint16)
    image = Image.fromarray(levels)
    image.save("a.png")
    image.save("a.tif")
    assert make_profile("a.tif", "-image-mode=U16") == make_profile("a.png", "-image-mode=U16")
    image.save("a.tif", save_all=True, append_images=[image])
    assert "several pages" in get_error("a.tif", "-image-mode=U16")


@pytest.mark.parametrize("shape", [(1, 3, 9, 7), (1, 3, 5, 5), (1, 5, 5, 3)])
def test_a_uint8_nhwc_stack_holds_images(shape, make_model, tmp_path):
    make_model(*shape)
    directory = save_images(tmp_path / "png", "png", "RGB")
    flags = ["-use-imagenet-normalization", "-image-channel-order=BGR"]
    assert make_stack_profile(PIXELS[..., :3], *flags) == make_profile(directory, *flags)
    assert make_stack_profile(PIXELS[0, ..., :3], *flags) == make_profile(directory / "0.png", *flags)


def test_the_planes_of_a_colour_image_are_not_grey_images(make_model):
    make_model(1, 3, 5, 5)
    np.save("planes.npy", PIXELS[..., 0])
    assert "has shape [9, 7]" in get_error("planes.npy", "-image-mode=0to1")


def test_class_subdirectories_are_labels(fashion_mnist_samples, image_directory, profile, tmp_path):
    images, labels = fashion_mnist_samples
    hit_count = sum(run_onnxruntime(FASHION, [images[[k]]])[0].argmax() == labels[k] for k in range(40))
    names = ["top", "trouser", "pullover", "dress", "coat", "sandal", "shirt", "sneaker", "bag", "boot"]
    (tmp_path / "names.txt").write_text("\n".join(names))
    for index, label in enumerate(labels):
        for directory in [
            f"sorted/{'abcdefghij'[label]}",
            f"numbers/{label + 1}",
            f"named/{names[label]}",
            f"days/{index % 3}",
        ]:
            (tmp_path / directory).mkdir(parents=True, exist_ok=True)
            (tmp_path / f"{directory}/{index}.png").symlink_to(image_directory / f"{index:02}.png")

    def classify_images(*arguments):
        return run_tool(
            "image-classifier", *arguments, "-m", FASHION, "-image-mode=0to1", "-backend=Interpreter"
        ).stdout

    for arguments in [["sorted"], ["numbers/"], ["named", "-labels=names.txt"]]:
        assert f"({hit_count} of 40)" in classify_images(*arguments), arguments
    for arguments in [["days"], ["sorted", "-label-column=none"]]:
        assert "accuracy" not in classify_images(*arguments), arguments
    flags = [f"-load-profile={profile}", "-input-dataset=sorted", "-metric=top1", "-report=r.json"]
    run_tool("model-compiler", "-m", FASHION, *flags)
    assert json.loads((tmp_path / "r.json").read_text())["float"]["score"] == pytest.approx(hit_count / 40)


def test_no_output_replaces_a_table_an_archive_or_audio(make_model, tmp_path):
    make_model(1, 3)
    (tmp_path / "log.csv").write_text(TABLES["logger"])
    np.savez("rows.npz", x=ROWS)
    save_wav("clip.wav", np.arange(9)[:, None])
    for name in ["log.csv", "rows.npz", "clip.wav"]:
        contents = (tmp_path / name).read_bytes()
        assert "sample" in get_error(name, f"-log-file={name}")
        assert (tmp_path / name).read_bytes() == contents
