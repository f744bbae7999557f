// The layout of Arrow's metadata, and checks of the lengths in it. The library trusts those, so one wrong byte could
// make it fill the memory.
import type { FlatTable } from "./flat-table.js";

// The numbers of the fields in Message.fbs, File.fbs and Schema.fbs.
export const MessageField = { kind: 1, header: 2, bodyLength: 3, metadata: 4 };
export const FooterField = { version: 0, schema: 1, dictionaries: 2, batches: 3 };
export const DictionaryField = { id: 0, batch: 1, isDelta: 2 };
const BatchField = { length: 0, nodes: 1, buffers: 2, viewBuffers: 4 };
const SchemaField = { fields: 1, metadata: 2 };
const FieldField = { typeKind: 2, type: 3, children: 5, metadata: 6 };
const UNION = { kind: 14, typeIds: 1 };

export const MessageKind = { schema: 1, dictionary: 2, batch: 3 };

const MAX_DEPTH = 64;
/** Lists and structs are fields too, so there may be some times more of them than of columns. */
const MAX_FIELDS = 2 ** 17;

export function checkSchema(schema: FlatTable): void {
  schema.tables(SchemaField.metadata);
  let fields = schema.tables(SchemaField.fields);
  for (let depth = 0, total = 0; fields.length > 0; depth++) {
    total += fields.length;
    if (depth > MAX_DEPTH) throw new Error(`its fields are nested over ${MAX_DEPTH} deep`);
    const children: FlatTable[] = [];
    for (const field of fields) {
      field.tables(FieldField.metadata);
      if (field.byte(FieldField.typeKind) === UNION.kind) field.table(FieldField.type).items(UNION.typeIds, 4);
      for (const child of field.tables(FieldField.children)) children.push(child);
      if (total + children.length > MAX_FIELDS) throw new Error("it has too many fields");
    }
    fields = children;
  }
}

/** The rows of a record batch, or the values of a dictionary. */
export function checkedRows(batch: FlatTable): number {
  const rows = batch.long(BatchField.length);
  const [firstLength = rows] = batch.longs(BatchField.nodes, 16);
  const buffers = batch.items(BatchField.buffers, 16).length;
  if (
    !(rows >= 0 && rows < 2 ** 31) ||
    firstLength !== rows ||
    batch.longs(BatchField.viewBuffers, 8).some((count) => count > buffers)
  )
    throw new Error("a record batch's lengths do not agree");
  return rows;
}
