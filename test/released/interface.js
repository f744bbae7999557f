// Lists what a version accepts, one entry a line, so that two versions can be compared.

/** Each command's flags, with whether they take a value, and their choices. */
export function flags(program) {
  return program.commands.flatMap((command) =>
    command.options.flatMap((option) => {
      const value = option.required ? " VALUE" : option.optional ? " [VALUE]" : "";
      const names = [option.short, option.long].filter(Boolean).map((flag) => `${command.name()} ${flag}`);
      return names.flatMap((name) => [name + value, ...(option.argChoices ?? []).map((one) => `${name} ${one}`)]);
    }),
  );
}

/** Each key of a JSON schema, and each value of its enums. `*` stands for a name that the user chooses. */
export function configKeys(root) {
  const walk = (schema, path) => {
    if (typeof schema !== "object") return [];
    const forms = [schema.items, schema.anyOf, schema.oneOf, schema.allOf].flat();
    const children = Object.entries({ ...schema.properties, "*": schema.additionalProperties });
    return [
      path.join("."),
      ...(schema.enum ?? [schema.const ?? []].flat()).map((value) => `${path.join(".")} = ${value}`),
      ...forms.flatMap((form) => walk(form, path)),
      ...children.flatMap(([key, child]) => walk(child, [...path, key])),
    ];
  };
  return [...new Set(walk(root, []))].filter(Boolean);
}
