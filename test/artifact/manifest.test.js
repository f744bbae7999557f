import { expect, test } from "vitest";
import { z } from "zod";
import { CheckedReader, ChecksummedWriter } from "../../dist/artifact/files.js";
import { DamageError, seal, unseal } from "../../dist/artifact/manifest.js";
import { LocalStorage } from "../../dist/storage/local.js";
import { scratch } from "../support/run.js";

const FORMAT = {
  name: "sample",
  version: 2,
  describes: "a sample",
  remedy: () => "make it again",
  schema: (version) =>
    version === 1 ? z.object({ n: z.int() }).transform(({ n }) => ({ count: n })) : z.object({ count: z.int() }),
};

/** CRC-32C, a bit at a time. */
function referenceChecksum(text) {
  let crc = ~0;
  for (const byte of Buffer.from(text)) {
    crc ^= byte;
    for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0x82f63b78 : 0);
  }
  return ~crc >>> 0;
}

test("a manifest is JSON that ends with the checksum of what comes before", () => {
  const body = '{"format":"sample","version":2,"count":7,';
  const { bytes, crc32c } = seal(FORMAT, { count: 7 });
  expect(crc32c).toBe(referenceChecksum(body));
  expect(bytes.toString()).toBe(`${body}"crc32c":${crc32c}}\n`);
  expect(unseal(FORMAT, bytes, "here")).toEqual({ count: 7, version: 2, crc32c });
});

test("an older manifest is upgraded, and a newer one is refused without being called damaged", () => {
  const sealedAs = (version, content) => seal({ ...FORMAT, version }, content).bytes;
  expect(unseal(FORMAT, sealedAs(1, { n: 7 }), "here")).toMatchObject({ count: 7, version: 1 });
  const readNewer = () => unseal(FORMAT, sealedAs(3, { other: true }), "here");
  expect(readNewer).toThrow("here has format version 3, newer than the 2 that this recloom reads; upgrade recloom");
  expect(readNewer).not.toThrow(DamageError);
});

test("no changed bit and no cut goes unnoticed", () => {
  const { bytes } = seal(FORMAT, { count: 7 });
  // The last byte is the line's end.
  for (let at = 0; at < bytes.length - 1; at++) {
    expect(() => unseal(FORMAT, bytes.subarray(0, at), "here")).toThrow(/^here is cut off.*; make it again$/);
    for (let bit = 0; bit < 8; bit++) {
      const changed = bytes.map((byte, index) => (index === at ? byte ^ (1 << bit) : byte));
      expect(() => unseal(FORMAT, changed, "here")).toThrow(/^here (is|has) /);
    }
  }
});

test("files are listed with their size and checksum, and checked against both", async () => {
  const { folder, file } = scratch();
  const storage = new LocalStorage(folder);
  const draft = await storage.draft("saved");
  const writer = new ChecksummedWriter(draft);
  const parts = ["1234", "56789"].map((text) => Buffer.from(text));
  await writer.write("whole", parts);
  await writer.stream("streamed", parts, 9);
  await draft.publish("manifest.json", Buffer.from("{}"));
  // The check value that the CRC-32C standard gives for these nine digits.
  expect(writer.entries).toEqual(["whole", "streamed"].map((name) => ({ name, bytes: 9, crc32c: 0xe3069283 })));

  const reader = new CheckedReader(FORMAT, writer.entries, storage, "saved");
  expect(await reader.readJson("streamed")).toBe(123456789);
  expect(await reader.verify()).toBe(3);
  await expect(reader.read("other")).rejects.toThrow(/saved\/other is not in the manifest/);
  await expect(reader.readTensors("whole")).rejects.toThrow(/saved\/whole is not a safetensors file/);
  for (const [content, finding] of [
    ["123456780", /saved\/whole is altered.*; make it again/],
    ["1234", /saved\/whole is cut off or altered: it has 4 bytes, not 9/],
  ]) {
    file("saved/whole", content);
    await expect(reader.read("whole")).rejects.toThrow(finding);
    await expect(reader.verify()).rejects.toThrow(finding);
  }
});
