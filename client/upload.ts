import type { Upload } from "../core/api.ts";
import { type CallOptions, type Http, refusal } from "./http.ts";

export interface UploadOptions extends CallOptions {
  name: string;
  onProgress?: (sentBytes: number, totalBytes: number) => void;
}

/** Browsers report an upload's progress only through XMLHttpRequest. */
function fromBrowser(http: Http, file: Blob, { name, signal, onProgress }: UploadOptions): Promise<Upload> {
  const request = new XMLHttpRequest();
  const abort = (): void => request.abort();
  signal?.addEventListener("abort", abort);
  return new Promise<Upload>((resolve, reject) => {
    signal?.throwIfAborted();
    request.open("POST", http.url("/uploads", http.scoped({ name })));
    request.setRequestHeader("content-type", "application/octet-stream");
    for (const [header, value] of Object.entries(http.headers)) request.setRequestHeader(header, value);
    request.upload.onprogress = (event) => onProgress?.(event.loaded, file.size);
    request.onabort = () => reject(signal?.reason);
    request.onerror = () => reject(http.unreachable());
    request.onload = () => {
      if (request.status === 201) resolve(JSON.parse(request.responseText));
      else reject(refusal(request.status, request.responseText));
    };
    request.send(file);
  }).finally(() => signal?.removeEventListener("abort", abort));
}

function fromNode(http: Http, file: Blob, { name, signal, onProgress }: UploadOptions): Promise<Upload> {
  let sent = 0;
  const counter = new TransformStream<Uint8Array, Uint8Array>({
    transform(chunk, output) {
      sent += chunk.length;
      onProgress?.(sent, file.size);
      output.enqueue(chunk);
    },
  });
  return http.json("POST", "/uploads", {
    query: http.scoped({ name }),
    headers: { "content-length": String(file.size) },
    body: file.stream().pipeThrough(counter),
    signal,
  });
}

export function upload(http: Http, file: Blob, options: UploadOptions): Promise<Upload> {
  return (typeof XMLHttpRequest === "undefined" ? fromNode : fromBrowser)(http, file, options);
}
