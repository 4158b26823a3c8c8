/** Random credentials, which are stored only as hashes, and the service's own key, which stays out of the database. */
import { createCipheriv, createDecipheriv, createHash, hkdfSync, randomBytes } from "node:crypto";

const CIPHER = "aes-256-gcm";
const NONCE_BYTES = 12;
const TAG_BYTES = 16;

/** The prefix tells a reader, and a scanner for leaks, what it is. */
export function newCredential(prefix: "ukt" | "ukw" | "uki"): string {
  return `${prefix}_${randomBytes(32).toString("base64url")}`;
}

export function hashOf(credential: string): string {
  return createHash("sha256").update(credential).digest("hex");
}

export class ServiceKey {
  readonly #key: string;

  constructor(key: string) {
    this.#key = key;
  }

  derive(purpose: "sessions" | "cookie name" | "secrets" | "fingerprints"): Buffer {
    return Buffer.from(hkdfSync("sha256", this.#key, "", purpose, 32));
  }

  /** What is sealed for one `owner` opens for no other. */
  seal(text: string, owner: string): Buffer {
    const nonce = randomBytes(NONCE_BYTES);
    const cipher = createCipheriv(CIPHER, this.derive("secrets"), nonce).setAAD(Buffer.from(owner));
    return Buffer.concat([nonce, cipher.update(text), cipher.final(), cipher.getAuthTag()]);
  }

  /** Undefined if another key sealed it. */
  open(sealed: Buffer, owner: string): string | undefined {
    const cipher = createDecipheriv(CIPHER, this.derive("secrets"), sealed.subarray(0, NONCE_BYTES))
      .setAAD(Buffer.from(owner))
      .setAuthTag(sealed.subarray(-TAG_BYTES));
    try {
      return Buffer.concat([
        cipher.update(sealed.subarray(NONCE_BYTES, -TAG_BYTES)),
        cipher.final(),
      ]).toString();
    } catch {
      return undefined;
    }
  }
}
