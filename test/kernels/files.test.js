import { closeSync, mkdtempSync, openSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { asBytes } from "../../dist/base/arrays.js";
import { joined } from "./inputs.js";
import { backEnds, expectAgreement, expectClose, nameOf, range, seeded } from "./support.js";

describe.each(["readScattered", "readScatteredLater"])("%s", (name) => {
  const folder = mkdtempSync(join(tmpdir(), "recloom-reads-"));
  const contents = [1, 2].map((seed) => seeded(seed).words(1000));
  const files = contents.map((words, number) => {
    writeFileSync(join(folder, `${number}`), words);
    return openSync(join(folder, `${number}`), "r");
  });
  const writeOnly = openSync(join(folder, "0"), "a");
  afterAll(() => {
    for (const file of [...files, writeOnly]) closeSync(file);
    rmSync(folder, { recursive: true });
  });

  const read = async (kernels, requests, words) => {
    const buffer = new Int32Array(requests.length * words + 1).fill(-7);
    await kernels[name]({ requests: joined(requests), words, buffer });
    return buffer;
  };

  test.each([0, 1, 2100])("reads %i records from two files, in order", async (count) => {
    const random = seeded(15);
    for (const words of [1, 7]) {
      const picks = range(count).map(() => [random.below(2), random.below(Math.floor(1000 / words))]);
      const records = picks.map(([file, record]) => contents[file].subarray(record * words, (record + 1) * words));
      const requests = picks.map(([file, record]) => [files[file], record]);
      for (const kernels of backEnds) {
        expectClose(await read(kernels, requests, words), joined([...records, [-7]]), 0, nameOf(kernels));
      }
    }
  });

  test("fails on a record that is cut short, past the end or unreadable", async () => {
    for (const kernels of backEnds) {
      const readOne = (file, record) => read(kernels, [[file, record]], 7);
      for (const record of [142, 143, 2 ** 31 - 1]) {
        await expect(readOne(files[0], record)).rejects.toThrow("the file ends too soon");
      }
      await expect(readOne(files[0], -1)).rejects.toThrow();
      await expect(readOne(writeOnly, 0)).rejects.toThrow(/bad file descriptor/i);
    }
  });
});

describe("crc32c", () => {
  // The catalogued check value, and the examples of RFC 3720, B.4.
  test.each([
    [0xe3069283, Buffer.from("123456789")],
    [0x8a9136aa, Buffer.alloc(32)],
    [0x62a8ab43, Buffer.alloc(32, 0xff)],
    [0x46dd794e, Buffer.from(range(32))],
    [0, Buffer.alloc(0)],
  ])("gives the published %i", (sum, bytes) => {
    for (const kernels of backEnds) expect(kernels.crc32c({ bytes, previous: 0 })).toBe(sum);
  });

  test("follows on from any cut", () => {
    const bytes = asBytes(seeded(16).words(20));
    const { sums } = expectAgreement("cuts", ({ crc32c }) => ({
      sums: range(bytes.length + 1).map((cut) =>
        crc32c({ bytes: bytes.subarray(cut), previous: crc32c({ bytes: bytes.subarray(0, cut), previous: 0 }) }),
      ),
    }));
    expect(new Set(sums).size).toBe(1);
  });
});
