// The blocks of the state folder's files, in IndexedDB under [name, index].
const FORMAT = 1;

const result = (request) => new Promise((resolve, reject) => {
  request.onsuccess = () => resolve(request.result);
  request.onerror = () => reject(request.error);
});

// Opened for each use: a phone may close a connection while the tab is out of sight.
async function using(mode, work) {
  const opening = indexedDB.open("emotide", FORMAT);
  opening.onupgradeneeded = () => opening.result.createObjectStore("blocks", { keyPath: ["name", "index"] });
  const database = await result(opening);
  try {
    return await work(database.transaction("blocks", mode, { durability: "strict" }));
  } finally {
    database.close();
  }
}

export const read = () => using("readonly", async (transaction) =>
  (await result(transaction.objectStore("blocks").getAll())).map(({ name, index, data }) => [name, index, data]));

// All or nothing. A block without data is deleted.
export const write = (changes) => using("readwrite", (transaction) => new Promise((resolve, reject) => {
  const blocks = transaction.objectStore("blocks");
  transaction.oncomplete = () => resolve();
  transaction.onabort = () => reject(transaction.error ?? new Error("the write was aborted"));
  for (const [name, index, data] of changes) data ? blocks.put({ name, index, data }) : blocks.delete([name, index]);
}));
