/** better-auth, which checks passwords, keeps sessions and talks to GitHub. Only our own routes call it. */
import { betterAuth } from "better-auth";
import { APIError } from "better-auth/api";
import type { Logger } from "pino";
import { MIN_PASSWORD_LENGTH } from "../../core/accounts.ts";
import { API_PREFIX } from "../../core/api.ts";
import type { Settings } from "../context.ts";
import type { Database } from "../database/tables.ts";
import type { ServiceKey } from "./keys.ts";
import { giveFirstProject } from "./projects.ts";
import { enabledUsers, isSignUpOpen } from "./users.ts";

export const AUTH_PATH = "/account/auth";
/** The code of a sign-in that is refused because the account is disabled. */
export const DISABLED = "account_disabled";
const SESSION_SECONDS = 30 * 24 * 3600;

export function createAuth(db: Database, key: ServiceKey, { publicUrl, github }: Settings, log: Logger) {
  return betterAuth({
    database: { db, type: "postgres" },
    secret: key.derive("sessions").toString("hex"),
    // Only GitHub's way back needs the true address, and GitHub is offered only where there is one.
    baseURL: publicUrl ?? "http://localhost",
    basePath: `${API_PREFIX}${AUTH_PATH}`,
    user: { modelName: "users" },
    session: { modelName: "sessions", expiresIn: SESSION_SECONDS, disableSessionRefresh: true },
    // No address is verified here, so a matching one must not join two accounts.
    account: { modelName: "logins", encryptOAuthTokens: true, accountLinking: { enabled: false } },
    verification: { modelName: "verifications" },
    emailAndPassword: { enabled: true, disableSignUp: true, minPasswordLength: MIN_PASSWORD_LENGTH },
    socialProviders: github ? { github } : {},
    databaseHooks: {
      session: {
        create: {
          // This comes after the password is checked, so a guesser learns nothing from it.
          async before({ userId }) {
            if (await enabledUsers(db).where("id", "=", userId).executeTakeFirst()) return;
            throw new APIError("FORBIDDEN", {
              code: DISABLED,
              message: "This account is disabled. Ask the admin to enable it.",
            });
          },
        },
      },
      user: {
        create: {
          async before() {
            if (!(await isSignUpOpen(db)))
              throw new APIError("FORBIDDEN", { code: "signup_disabled", message: "Sign-up is closed." });
          },
          after: (user) => db.transaction().execute((tx) => giveFirstProject(tx, user)),
        },
      },
    },
    advanced: {
      database: { generateId: false },
      // A browser shares cookies between the ports of a host, and each may have a service of its own.
      cookiePrefix: `unikiln-${key.derive("cookie name").toString("hex", 0, 4)}`,
    },
    onAPIError: { errorURL: "/sign-in" },
    rateLimit: { enabled: false },
    telemetry: { enabled: false },
    logger: { level: "error", log: (_level, message) => log.warn(message) },
  });
}

export type Auth = ReturnType<typeof createAuth>;
