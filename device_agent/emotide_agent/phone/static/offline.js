// The service worker. The hub puts FILES in front: each file's hash and its size on the wire.

// A cache for each file's hash, so that a new version of the app fetches only what has changed.
// In it the file has its own address, or Chrome would not keep its compiled code beside it.
const cacheOf = (name) => `file ${name} ${FILES[name].hash}`;
const kept = (name) => caches.match(name, { cacheName: cacheOf(name), ignoreVary: true });

async function download() {
  const progress = new BroadcastChannel("download");
  const total = Object.values(FILES).reduce((sum, { size }) => sum + size, 0);
  let done = 0;
  await Promise.all(Object.entries(FILES).map(async ([name, { hash, size }]) => {
    if (!(await kept(name))) {
      const response = await fetch(name, { integrity: hash, credentials: "omit", cache: "no-store" });
      await (await caches.open(cacheOf(name))).put(name, response);
    }
    progress.postMessage((done += size) / total);
  }));
  await skipWaiting();
}

async function tidy() {
  const wanted = Object.keys(FILES).map(cacheOf);
  for (const name of await caches.keys()) if (name.startsWith("file ") && !wanted.includes(name)) await caches.delete(name);
  await clients.claim();
}

addEventListener("install", (event) => event.waitUntil(download()));
addEventListener("activate", (event) => event.waitUntil(tidy()));
addEventListener("fetch", (event) => {
  const name = new URL(event.request.url).pathname.split("/").pop() || "index.html";
  if (!Object.hasOwn(FILES, name)) return;
  event.respondWith(kept(name).then((response) => response ?? fetch(event.request)));
});
addEventListener("notificationclick", (event) => {
  event.notification.close();
  event.waitUntil(clients.matchAll({ type: "window" }).then(([tab]) => tab?.focus() ?? clients.openWindow(".")));
});
