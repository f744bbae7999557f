/** A folder that is being written. Nothing of it counts until `publish`. */
export interface Draft {
  /** The parts must stay unchanged until this settles. Several writes may run at once. */
  write(name: string, parts: readonly Uint8Array[]): Promise<void>;
  /** Makes every written file durable, and then the folder whole, with `name` as its last file. */
  publish(name: string, bytes: Uint8Array): Promise<void>;
  /** Removes what was written. It never throws. */
  discard(): Promise<void>;
}

/** Where a run's files live: a local folder, or a prefix in a bucket. Paths are relative, with `/` between parts. */
export interface Storage {
  /** For messages. It holds no secret. */
  readonly location: string;
  /** The folder, if it is on this machine. */
  readonly localFolder?: string;
  /** The names of the files and folders directly in a folder; none if it does not exist. */
  list(folder: string): Promise<string[]>;
  /**
   * A whole file, or undefined if there is none. It is read into what `allocate` gives for its size, which may
   * throw to refuse it. A link is not followed.
   */
  read(path: string, allocate: (bytes: number) => Buffer): Promise<Buffer | undefined>;
  /** Replaces a file durably; a reader sees the old one or the new. */
  write(path: string, bytes: Uint8Array): Promise<void>;
  draft(folder: string): Promise<Draft>;
  /** Removes the named files of a folder in order, and the folder if that empties it. It follows no link. */
  remove(folder: string, names: readonly string[]): Promise<void>;
  /** Makes this process the only writer, or throws an InputError that names the other. Returns the release. */
  lock(): Promise<() => Promise<void>>;
}

/** A local draft is a folder with this ending. A crash may leave one behind. */
export const DRAFT_ENDING = ".tmp";
