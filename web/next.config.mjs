import { fileURLToPath } from "node:url";

process.env.NEXT_TELEMETRY_DISABLED = "1";

/** Pages load nothing from other origins. Next.js needs its inline scripts, and ECharts its inline styles. */
const CONTENT_SECURITY_POLICY = [
  "default-src 'self'",
  "script-src 'self' 'unsafe-inline'",
  "style-src 'self' 'unsafe-inline'",
  "object-src 'none'",
  "base-uri 'none'",
  "frame-ancestors 'none'",
].join("; ");

/** @type {import("next").NextConfig} */
export default {
  compress: false,
  poweredByHeader: false,
  images: { unoptimized: true },
  turbopack: { root: fileURLToPath(new URL("..", import.meta.url)) },
  // `tsc -p web` checks the types, so that a first start does not wait for it.
  typescript: { ignoreBuildErrors: true },
  // `next dev` would otherwise write files into the checkout.
  agentRules: false,
  experimental: { agentUpgrade: false },
  headers: async () =>
    process.env.NODE_ENV === "development"
      ? []
      : [
          {
            source: "/:path*",
            headers: [{ key: "Content-Security-Policy", value: CONTENT_SECURITY_POLICY }],
          },
        ],
};
