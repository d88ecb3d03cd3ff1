// board.h for WebAssembly: node wasm.mjs MODULE
import { readFileSync } from "node:fs";

const printed = [];
const env = {
  board_print(address) {
    const bytes = new Uint8Array(instance.exports.memory.buffer, address);
    printed.push(Buffer.from(bytes.subarray(0, bytes.indexOf(0))));
  },
  board_ticks: () => 0,
};
const { instance } = await WebAssembly.instantiate(readFileSync(process.argv[2]), { env });
process.exitCode = instance.exports.main();
process.stdout.write(Buffer.concat(printed));
