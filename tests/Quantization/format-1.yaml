ingot-profile: 1
fingerprint: "0123abcd"
samples: 1
inputs:
  - name: "gpu_0/data"
    shape: [1, 2, 2]
    preprocessing: "-image-mode=0to1"
# The precision of each layer: auto, int8, int16 or float.
layers:
  "conv1": auto
  "fc": int16
# A range that you edit is used as it stands, without calibration.
tensors:
  "gpu_0/data":
    range: [-1.5, 3]
    count: 4
    channels: !!binary "AADAvwAAgD5hwP5hUAIAAAAAAABAQHADcAk="
    histogram: !!binary "kGAB8B8BoB8B8AAB"
  "masked":
    range: [-.inf, 1]
    count: 2
    channels: !!binary "AACA/wAAgD/A8MAQ"
    histogram: !!binary "oUABv98AAQ=="
end: true
