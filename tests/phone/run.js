// Prints what another host makes of the signing vectors or, given a folder, of the bundle in it.

import { createPublicKey, verify } from "node:crypto";
import { Bundle, vectors } from "./host.js";

function opened({ body, signer, signature }, kind, trusted, fleet) {
  const key = createPublicKey({ format: "jwk", key: { kty: "OKP", crv: "Ed25519", x: Buffer.from(signer, "hex").toString("base64url") } });
  if (signer !== trusted || !verify(null, Buffer.from(`emotide signed\0${body}`), key, Buffer.from(signature, "hex"))) return null;
  const statement = JSON.parse(body);
  return statement.kind === kind && statement.fleet === fleet ? statement : null;
}

function signing({ trusted, fleet, rotations, release }) {
  for (const rotation of rotations) {
    const successor = opened(rotation, "rotation", trusted, fleet)?.successor;
    if (successor) trusted = Buffer.from(successor, "base64").toString("hex");
  }
  return opened(release, "release", trusted, fleet)?.number ?? null;
}

const [folder] = process.argv.slice(2);
console.log(JSON.stringify(folder ? await (await Bundle.load(folder)).testOutputs() : vectors.signing.map(signing)));
