import { InputError } from "../../../base/errors.js";

/** Why compressed bytes cannot be unpacked. Their reader knows the file's name and the place, and adds them. */
export class UnpackError extends Error {
  constructor(
    private readonly kind: string,
    reason: string,
    /** With a `remedy`, the file is intact, but is refused. */
    readonly details: { isCut?: boolean; remedy?: string } = {},
  ) {
    super(reason);
  }

  /** `place` tells how far the file could be read. */
  explain(name: string, place?: string): InputError {
    const { remedy } = this.details;
    if (remedy) return new InputError(`${name} is a ${this.kind} file, and ${this.message}; ${remedy}`);
    const reason = place ? `${this.message}, ${place}` : this.message;
    return new InputError(`${name} is a cut-off or damaged ${this.kind} file (${reason}); fetch or write it again`);
  }
}
