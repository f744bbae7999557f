export interface Label {
  name: string;
  /** The two values, where they are not the usual ones. */
  positive?: string;
  negative?: string;
  /** Whether a row may lack it. It then reads as NaN. */
  optional?: boolean;
}
