// A thread with a WebHDFS cluster on loopback: two name nodes and a data node, which keep their files in a real folder.
// It follows Hadoop's "WebHDFS REST API", and Hadoop's source where that page is silent, as on what a rename does.
import { once } from "node:events";
import * as fs from "node:fs";
import * as http from "node:http";
import * as https from "node:https";
import { dirname, join, posix } from "node:path";
import { parentPort, workerData } from "node:worker_threads";

const { folder, tls } = workerData;

/** A message to this thread changes these. */
const settings = {
  /** The number of the name node that is not a standby, if any. */
  active: 0,
  /** Turns security on: no request is taken without this delegation token. */
  token: undefined,
  /** The only user who may write. */
  owner: undefined,
  pageSize: 7,
  /** As HttpFS of Hadoop 2.7: no paged listings, no `renameoptions`, no lengths on downloads, and 500 for 403. */
  isOldGateway: false,
  /** Where the name nodes say that the data node is. */
  dataNode: undefined,
  /** Another data node, which they prefer unless it is excluded. */
  nearNode: undefined,
  /** Counts the requests that were sent there. */
  sentNear: 0,
  /** Downloads break off after so many bytes. */
  breakAfter: undefined,
  /** The next `times` requests of `op` get an `exception`, or else are done and never answered. */
  fault: undefined,
  secondsAhead: 0,
};

const STATUS_OF = { IllegalArgumentException: 400, SecurityException: 401, FileNotFoundException: 404 };

function refuse(exception, message) {
  throw Object.assign(new Error(message), { exception });
}

const onDisk = (path) => join(folder, path);

function find(path, throughFile = "AccessControlException") {
  try {
    return fs.statSync(onDisk(path), { throwIfNoEntry: true });
  } catch (error) {
    return error.code === "ENOTDIR" ? refuse(throughFile, `${path} (is not a directory)`) : undefined;
  }
}

const existing = (path) => find(path) ?? refuse("FileNotFoundException", `File does not exist: ${path}`);

function statusOf(path, pathSuffix) {
  const stats = existing(posix.join(path, pathSuffix));
  const modificationTime = Math.floor(stats.mtimeMs);
  return {
    ...{ pathSuffix, type: stats.isFile() ? "FILE" : "DIRECTORY", length: stats.isFile() ? stats.size : 0 },
    ...{ modificationTime, accessTime: modificationTime, fileId: stats.ino, blockSize: 2 ** 27, replication: 1 },
    ...{ owner: "hdfs", group: "supergroup", permission: "755" },
  };
}

/** A file lists itself. */
const namesIn = (path) => (existing(path).isFile() ? [""] : fs.readdirSync(onDisk(path)).sort());
const listing = (path, names) => ({ FileStatuses: { FileStatus: names.map((name) => statusOf(path, name)) } });

function checkCreate(path, query) {
  const found = find(path, "ParentNotDirectoryException");
  if (found && (!found.isFile() || query.get("overwrite") !== "true"))
    refuse("FileAlreadyExistsException", `${path} already exists`);
}

function rename(path, query) {
  let to = query.get("destination");
  if (query.get("renameoptions") === "OVERWRITE" && !settings.isOldGateway) {
    existing(path);
    return void fs.renameSync(onDisk(path), onDisk(to));
  }
  if (find(to)?.isDirectory()) to = posix.join(to, posix.basename(path));
  const boolean = Boolean(find(path) && !find(to) && find(posix.dirname(to)));
  if (boolean) fs.renameSync(onDisk(path), onDisk(to));
  return { boolean };
}

const TO_DATA_NODE = Symbol();

/** Each gives its answer's JSON, if there is any. */
const NAME_NODE = {
  "GET GETFILESTATUS": (path) => ({ FileStatus: statusOf(path, "") }),
  "GET LISTSTATUS": (path) => listing(path, namesIn(path)),
  "GET LISTSTATUS_BATCH": (path, query) => {
    if (settings.isOldGateway) refuse("IllegalArgumentException", 'Invalid value for webhdfs parameter "op"');
    const names = namesIn(path).filter((name) => !query.has("startAfter") || name > query.get("startAfter"));
    const page = names.splice(0, settings.pageSize);
    return { DirectoryListing: { partialListing: listing(path, page), remainingEntries: names.length } };
  },
  "GET OPEN": (path, query) => {
    const [stats, offset] = [existing(path), Number(query.get("offset"))];
    if (!stats.isFile()) refuse("FileNotFoundException", `Path is not a file: ${path}`);
    if (offset >= stats.size && stats.size > 0)
      refuse("IOException", `Offset=${offset} out of the range [0, ${stats.size}); OPEN, path=${path}`);
    return TO_DATA_NODE;
  },
  "PUT CREATE": () => TO_DATA_NODE,
  "POST APPEND": () => TO_DATA_NODE,
  "PUT MKDIRS": (path) => {
    if (find(path, "ParentNotDirectoryException")?.isFile()) refuse("FileAlreadyExistsException", `${path} is a file`);
    fs.mkdirSync(onDisk(path), { recursive: true });
    return { boolean: true };
  },
  "PUT RENAME": rename,
  "DELETE DELETE": (path, query) => {
    const found = find(path);
    if (found?.isDirectory() && query.get("recursive") !== "true" && namesIn(path).length > 0)
      refuse("PathIsNotEmptyDirectoryException", `${path} is non empty`);
    fs.rmSync(onDisk(path), { recursive: true, force: true });
    return { boolean: found !== undefined };
  },
};

/** The file can be seen while it grows, and stays if its writer goes away. */
async function receive(request, path, flags) {
  const file = fs.openSync(onDisk(path), flags);
  try {
    for await (const chunk of request) fs.writeFileSync(file, chunk);
  } finally {
    fs.closeSync(file);
  }
}

const DATA_NODE = {
  "PUT CREATE": async (path, query, request, response) => {
    checkCreate(path, query);
    fs.mkdirSync(dirname(onDisk(path)), { recursive: true });
    fs.rmSync(onDisk(path), { force: true });
    await receive(request, path, "wx");
    response.statusCode = 201;
  },
  "POST APPEND": (path, _, request) => existing(path) && receive(request, path, "a"),
  "GET OPEN": (path, query, _, response) => {
    const offset = Number(query.get("offset"));
    const end = query.has("length") ? offset + Number(query.get("length")) : undefined;
    const bytes = existing(path) && fs.readFileSync(onDisk(path)).subarray(offset, end);
    if (!settings.isOldGateway) response.setHeader("content-length", bytes.length);
    if (!(bytes.length > settings.breakAfter)) return void response.write(bytes);
    return new Promise(() => response.write(bytes.subarray(0, settings.breakAfter), () => response.destroy()));
  },
};

/** Its refusals quote the token, as Hadoop's quote parts of it. */
function authenticate({ method }, query, isStandby) {
  const [user, token] = [query.get("user.name"), query.get("delegation")];
  if (user && !/^[A-Za-z_][\w.-]*\$?$/.test(user))
    refuse("IllegalArgumentException", `Invalid value: "${user}" does not belong to the domain of names`);
  if (isStandby && token) refuse("SecurityException", "Failed to obtain user group information: StandbyException");
  if (isStandby) refuse("StandbyException", "Operation category READ is not supported in state standby");
  if (settings.token ? token !== settings.token : !user) refuse("SecurityException", `token (${token}) is not known`);
  if (settings.owner && method !== "GET" && user !== settings.owner)
    refuse("AccessControlException", `Permission denied: user=${user}, access=WRITE, token=${token}`);
}

/** As in Hadoop, a node is excluded by its IP address, and not by the host name or the port of its URL. */
function chooseDataNode(query) {
  const excluded = query.get("excludedatanodes")?.split(",") ?? [];
  const isOffered = (node) => node && !excluded.includes(new URL(node).hostname.replace("localhost", "127.0.0.1"));
  const chosen = [settings.nearNode, settings.dataNode ?? dataNode].find(isOffered);
  if (chosen && chosen === settings.nearNode) settings.sentNear++;
  return chosen ?? refuse("IOException", "Failed to find datanode");
}

async function answer(request, response, nameNode) {
  const { pathname, search, searchParams: query } = new URL(request.url, "http://localhost");
  if (!pathname.startsWith("/webhdfs/v1")) return void response.writeHead(404);
  const path = posix.join("/", decodeURIComponent(pathname.slice("/webhdfs/v1".length)));
  const op = query.get("op")?.toUpperCase();
  const isDataNode = nameNode === undefined;
  authenticate(request, query, !isDataNode && nameNode !== settings.active);
  if (path.includes(":")) refuse("InvalidPathException", `Invalid path name ${path}`);
  const work = (isDataNode ? DATA_NODE : NAME_NODE)[`${request.method} ${op}`];
  if (!work) refuse("IllegalArgumentException", 'Invalid value for webhdfs parameter "op"');
  const { fault } = settings;
  const isFaulty = fault?.op === op && isDataNode === `${request.method} ${op}` in DATA_NODE && fault.times-- > 0;
  if (isFaulty && fault.exception) refuse(fault.exception, `for ${request.url}`);
  const json = await work(path, query, request, response);
  if (isFaulty) return void response.destroy();
  if (json !== TO_DATA_NODE) return json;
  response.writeHead(307, { location: chooseDataNode(query) + pathname + search, "content-length": 0 });
}

async function listen(nameNode) {
  const server = (tls ? https : http).createServer({ ...tls }, async (request, response) => {
    response.setHeader("date", new Date(Date.now() + 1000 * settings.secondsAhead).toUTCString());
    const json = await answer(request, response, nameNode).catch(({ exception = "RuntimeException", message }) => {
      response.statusCode =
        STATUS_OF[exception] ?? (exception === "RuntimeException" || settings.isOldGateway ? 500 : 403);
      return { RemoteException: { exception, javaClassName: `org.apache.hadoop.${exception}`, message } };
    });
    if (json) response.setHeader("content-type", "application/json");
    response.end(json && JSON.stringify(json));
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return `127.0.0.1:${server.address().port}`;
}

const dataNode = `${tls ? "https" : "http"}://${await listen()}`;
parentPort.postMessage([await listen(0), await listen(1)]);
parentPort.on("message", (changes) => parentPort.postMessage(Object.assign(settings, changes)));
