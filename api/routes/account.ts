/** Signing up, in and out. A session is a cookie, for the pages: scripts use tokens. */
import { isAPIError } from "better-auth/api";
import { fromNodeHeaders } from "better-auth/node";
import type { FastifyReply } from "fastify";
import { z } from "zod";
import { InvitationCode, PasswordChange, Session, SignIn, SignUp } from "../../core/accounts.ts";
import { UnikilnError } from "../../core/errors.ts";
import { AUTH_PATH, DISABLED } from "../accounts/auth.ts";
import { requireOpen } from "../accounts/invitations.ts";
import { signUp } from "../accounts/sign-up.ts";
import { isClaimed, isSignUpOpen } from "../accounts/users.ts";
import type { App, Context } from "../context.ts";
import { identify } from "../http/access.ts";
import { Done, operationsOf } from "../http/operations.ts";
import { originOf } from "../http/origin.ts";

const operation = operationsOf("account");

function withPassword<Options extends { config: object }>(options: Options): Options {
  return { ...options, config: { ...options.config, takesPassword: true } };
}

/** Passes on the cookies that better-auth sets, and words its refusal. */
async function relay<Body>(
  reply: FastifyReply,
  call: Promise<{ headers: Headers; response: Body }>,
  refusal: string,
): Promise<Body> {
  const { headers, response } = await call.catch((error: unknown) => {
    if (!isAPIError(error) || error.statusCode >= 500) throw error;
    throw new UnikilnError("forbidden", error.body?.code === DISABLED ? error.message : refusal);
  });
  reply.header("set-cookie", headers.getSetCookie());
  return response;
}

function passwordRoutes(app: App, { db, auth }: Context): void {
  async function signIn(reply: FastifyReply, { email, password }: SignIn): Promise<Record<string, never>> {
    const call = auth.api.signInEmail({ body: { email, password }, returnHeaders: true });
    await relay(
      reply,
      call,
      "The address or the password is wrong. If you forgot yours, ask the admin for a link.",
    );
    return {};
  }

  app.post(
    "/account/sign-up",
    withPassword(
      operation("anyone", "signUp", "Create an account, or follow a one-time link, and sign in", {
        body: SignUp,
        response: { 200: Done },
      }),
    ),
    async ({ body }, reply) => {
      await signUp(db, body);
      return signIn(reply, body);
    },
  );

  app.post(
    "/account/sign-in",
    withPassword(operation("anyone", "signIn", "Start a session", { body: SignIn, response: { 200: Done } })),
    ({ body }, reply) => signIn(reply, body),
  );

  app.post(
    "/account/password",
    withPassword(
      operation(
        "account",
        "changePassword",
        "Change the password, and end every other session and any reset link",
        {
          body: PasswordChange,
          response: { 200: Done },
        },
      ),
    ),
    async ({ body, headers }, reply) => {
      const call = auth.api.changePassword({
        body: { currentPassword: body.current, newPassword: body.password, revokeOtherSessions: true },
        headers: fromNodeHeaders(headers),
        returnHeaders: true,
      });
      const { user } = await relay(
        reply,
        call,
        "The current password is wrong, or this is no browser's session. Try again.",
      );
      await db.deleteFrom("invitations").where("email", "=", user.email).execute();
      return {};
    },
  );
}

function gitHubRoutes(app: App, context: Context): void {
  const { auth, github } = context;
  const preHandler = async (): Promise<void> => {
    if (!github) throw new UnikilnError("not_found", "This service has no GitHub sign-in. Use a password.");
  };

  app.post(
    "/account/github",
    {
      preHandler,
      ...operation("anyone", "signInWithGitHub", "Get the address at which GitHub asks for consent", {
        response: { 200: z.object({ url: z.string() }) },
      }),
    },
    async (_request, reply) => {
      const body = { provider: "github", callbackURL: "/", errorCallbackURL: "/sign-in" };
      const { url = "" } = await relay(
        reply,
        auth.api.signInSocial({ body, returnHeaders: true }),
        "GitHub sign-in failed.",
      );
      return { url };
    },
  );

  app.get(
    `${AUTH_PATH}/callback/github`,
    {
      preHandler,
      ...operation("anyone", "returnFromGitHub", "Where GitHub sends the browser back to", {
        response: { 302: z.unknown() },
      }),
    },
    async (request, reply) => {
      const url = new URL(request.url, originOf(request, context));
      const { headers } = await auth.handler(new Request(url, { headers: fromNodeHeaders(request.headers) }));
      return reply
        .header("set-cookie", headers.getSetCookie())
        .redirect(headers.get("location") ?? "/sign-in?error=unknown");
    },
  );
}

export function accountRoutes(app: App, context: Context): void {
  const { db, auth, github } = context;

  app.get(
    "/account",
    operation("anyone", "getSession", "See who is signed in, and the ways in", {
      response: { 200: Session },
    }),
    async (request) => ({
      user: (await identify(context, request))?.user ?? null,
      signUpOpen: await isSignUpOpen(db),
      claimed: await isClaimed(db),
      github: github !== undefined,
    }),
  );

  app.post(
    "/account/invitation",
    operation("anyone", "checkInvitation", "Check that a one-time link can still be used, without using it", {
      body: z.strictObject({ invitation: InvitationCode }),
      response: { 200: z.object({ email: z.string().nullable() }) },
    }),
    async ({ body }) => ({ email: await requireOpen(db, body.invitation) }),
  );

  app.post(
    "/account/sign-out",
    operation("anyone", "signOut", "End the session", { response: { 200: Done } }),
    async ({ headers }, reply) => {
      await relay(
        reply,
        auth.api.signOut({ headers: fromNodeHeaders(headers), returnHeaders: true }),
        "You are not signed in.",
      );
      return {};
    },
  );

  passwordRoutes(app, context);
  gitHubRoutes(app, context);
}
