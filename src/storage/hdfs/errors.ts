// Why a WebHDFS request failed. A server's own words are never passed on, as they may quote a token.
import { InputError, RunError } from "../../base/errors.js";

export interface Failure {
  /** The origin of the name node or data node that was asked. */
  server: string;
  /** Undefined if no whole answer came. */
  status?: number;
  /** The class of Hadoop's exception, the code of a network error, or `NOT_WEBHDFS`. */
  cause: string;
}

export const NOT_WEBHDFS = "no WebHDFS answer";
export const STANDBY = "StandbyException";
export const NOT_FOUND = "FileNotFoundException";
/** Of a path that goes through a file. */
export const THROUGH_FILE = "ParentNotDirectoryException";
export const PAST_THE_END = "EOFException";
export const NOT_EMPTY = "PathIsNotEmptyDirectoryException";
export const TO_PLAIN_HTTP = "a redirect to plain HTTP";
const BAD_USER = "an invalid user name";

const BAD_CERTIFICATE = /CERT|UNABLE_TO_VERIFY/;
const BAD_TLS = /^(EPROTO|ERR_SSL_\w+)$/;
const BUSY = /^(RetriableException|SafeModeException|RecoveryInProgressException)$/;
const DENIED = /^(AccessControl|Authorization)Exception$/;
const IN_THE_WAY = /^(ParentNotDirectory|FileAlreadyExists)Exception$/;
const BAD_PATH = /^(InvalidPath|PathComponentTooLong)Exception$/;
const OVER_QUOTA = /(Quota\w*|MaxDirectoryItems)ExceededException$/;

export class RequestFailed extends Error {
  constructor(readonly failure: Failure) {
    super(failure.cause);
  }
}

/** The cause that the body of an error's answer names. */
export function causeIn(body: string): string {
  let exception: unknown;
  let message: unknown;
  try {
    ({ exception, message } = JSON.parse(body).RemoteException);
  } catch {
    return NOT_WEBHDFS;
  }
  // A standby cannot check a token, and says so inside a SecurityException.
  if (/StandbyException|ObserverRetryOnActiveException/.test(`${exception} ${message}`)) return STANDBY;
  if (exception === "AccessControlException" && String(message).includes("(is not a directory)")) return THROUGH_FILE;
  if (exception === "IOException" && /^Offset=\d+ out of the range/.test(String(message))) return PAST_THE_END;
  if (/Invalid value: .* does not belong to the domain/.test(String(message))) return BAD_USER;
  return /^([A-Za-z]{0,60}(Exception|Error)|InvalidToken)$/.test(String(exception))
    ? String(exception)
    : "an exception";
}

/** Whether trying again, perhaps on another name node, may help. */
export function isPassing({ status, cause }: Failure): boolean {
  if (status === undefined) return !BAD_CERTIFICATE.test(cause) && !BAD_TLS.test(cause);
  // HttpFS answers these with 500, where a name node answers with 403.
  if ([DENIED, IN_THE_WAY, BAD_PATH, OVER_QUOTA].some((lasting) => lasting.test(cause))) return false;
  // A data node that has lost its block or its name node throws a bare IOException.
  return status >= 500 || status === 429 || cause === STANDBY || cause === "IOException" || BUSY.test(cause);
}

/** How a name node refuses `excludedatanodes`: when they leave no node, or in older versions when it knows none of one. */
export function mayLackDataNodes({ cause }: Failure): boolean {
  return cause === "IOException" || cause === "NullPointerException";
}

/** `user` is undefined where a token stands for one. */
export function explainHdfsFailure(
  { server, status, cause }: Failure,
  cannot: string,
  user: string | undefined,
): Error {
  const wrongInput = (reason: string): Error => new InputError(`${cannot}: ${reason}`);
  const failedRun = (reason: string): Error => new RunError(`${cannot}: ${reason}`);
  if (BAD_CERTIFICATE.test(cause))
    return wrongInput(
      `the certificate of ${server} is not trusted (${cause}); name its authority in NODE_EXTRA_CA_CERTS`,
    );
  if (BAD_TLS.test(cause)) return wrongInput(`${server} does not speak TLS; use its HTTPS port, or webhdfs://`);
  if (status === undefined)
    return failedRun(`cannot reach ${server} (${cause}); check the network, the host and its HTTP port`);
  if (cause === TO_PLAIN_HTTP)
    return wrongInput(`${server} redirects to plain HTTP; turn on HTTPS on the data nodes, or use webhdfs://`);
  if (cause === STANDBY)
    return failedRun(`${server} is a standby name node; name them all, as in webhdfs://one:9870,two:9870/path`);
  if (cause === BAD_USER)
    return wrongInput(`${server} does not take ${user} as a user's name; set HADOOP_USER_NAME to your name in Hadoop`);
  if (status === 401 || cause === "SecurityException" || cause === "InvalidToken")
    return wrongInput(
      user === undefined
        ? `${server} refuses the delegation token, which is wrong or has expired; put a new one in RECLOOM_HDFS_TOKEN`
        : `${server} does not take a user's name alone; put a delegation token in RECLOOM_HDFS_TOKEN`,
    );
  if (DENIED.test(cause))
    return wrongInput(
      user === undefined
        ? "HDFS denies access to the token's user; check the path's owner and mode"
        : `HDFS denies access to the user ${user}; check the path's owner and mode, or set HADOOP_USER_NAME`,
    );
  if (IN_THE_WAY.test(cause)) return wrongInput("a file or folder is in the way; choose another path");
  if (BAD_PATH.test(cause))
    return wrongInput(`HDFS does not take this path (${cause}); choose one with short names and no ":"`);
  if (OVER_QUOTA.test(cause))
    return failedRun(`the folder's quota is used up (${cause}); free some space, or have the quota raised`);
  if (cause === "SafeModeException") return failedRun(`${server} is in safe mode; run again once it has left it`);
  if (cause === NOT_WEBHDFS && status < 500)
    return wrongInput(
      `${server} does not answer as WebHDFS does (HTTP ${status}); give the name node's HTTP port, such as 9870`,
    );
  return failedRun(`${server} answered with HTTP ${status} (${cause}); check the cluster's health and its logs`);
}
