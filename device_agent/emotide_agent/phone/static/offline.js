// The service worker. The hub puts FILES in front: each file's hash and its size on the wire.
const CACHE = "emotide-app";
const key = (name) => new URL(`${name}?${encodeURIComponent(FILES[name].hash)}`, location).href;

// Files are kept by hash, so a new version of the app fetches only what has changed.
async function download() {
  const [cache, progress] = [await caches.open(CACHE), new BroadcastChannel("download")];
  const total = Object.values(FILES).reduce((sum, { size }) => sum + size, 0);
  let done = 0;
  await Promise.all(Object.entries(FILES).map(async ([name, { hash, size }]) => {
    if (!(await cache.match(key(name)))) {
      const response = await fetch(name, { integrity: hash, credentials: "omit", cache: "no-store" });
      await cache.put(key(name), response);
    }
    progress.postMessage((done += size) / total);
  }));
  await skipWaiting();
}

async function tidy() {
  const [cache, wanted] = [await caches.open(CACHE), Object.keys(FILES).map(key)];
  for (const request of await cache.keys()) if (!wanted.includes(request.url)) await cache.delete(request);
  await clients.claim();
}

addEventListener("install", (event) => event.waitUntil(download()));
addEventListener("activate", (event) => event.waitUntil(tidy()));
addEventListener("fetch", (event) => {
  const name = new URL(event.request.url).pathname.split("/").pop() || "index.html";
  if (!Object.hasOwn(FILES, name)) return;
  event.respondWith(caches.match(key(name), { ignoreVary: true }).then((kept) => kept ?? fetch(event.request)));
});
addEventListener("notificationclick", (event) => {
  event.notification.close();
  event.waitUntil(clients.matchAll({ type: "window" }).then(([tab]) => tab?.focus() ?? clients.openWindow(".")));
});
