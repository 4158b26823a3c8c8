/** Sessions, tokens and the admin's routes. */
import type {
  Account,
  Invitation,
  IssuedToken,
  NewToken,
  OpenInvitation,
  PasswordChange,
  Session,
  SignIn,
  SignUp,
  Token,
} from "../core/accounts.ts";
import type { Http } from "./http.ts";

export class Accounts {
  constructor(private readonly http: Http) {}

  getSession(): Promise<Session> {
    return this.http.json("GET", "/account");
  }

  async signUp(json: SignUp): Promise<void> {
    await this.http.json("POST", "/account/sign-up", { json });
  }

  /** Throws unless the link can still be used. The address is null for the link that claims the service. */
  checkInvitation(invitation: string): Promise<{ email: string | null }> {
    return this.http.json("POST", "/account/invitation", { json: { invitation } });
  }

  async signIn(json: SignIn): Promise<void> {
    await this.http.json("POST", "/account/sign-in", { json });
  }

  /** The address to send the browser to. */
  async signInWithGitHub(): Promise<string> {
    return (await this.http.json<{ url: string }>("POST", "/account/github")).url;
  }

  async signOut(): Promise<void> {
    await this.http.json("POST", "/account/sign-out");
  }

  async changePassword(json: PasswordChange): Promise<void> {
    await this.http.json("POST", "/account/password", { json });
  }

  listTokens(): Promise<Token[]> {
    return this.http.items("/tokens");
  }

  createToken(json: NewToken): Promise<IssuedToken> {
    return this.http.json("POST", "/tokens", { json });
  }

  async revokeToken(id: string): Promise<void> {
    await this.http.json("DELETE", `/tokens/${encodeURIComponent(id)}`);
  }

  async setSignUp(json: { open: boolean }): Promise<void> {
    await this.http.json("PUT", "/admin/sign-up", { json });
  }

  listUsers(): Promise<Account[]> {
    return this.http.items("/admin/users");
  }

  async setDisabled(email: string, json: { disabled: boolean }): Promise<void> {
    await this.http.json("PUT", `/admin/users/${encodeURIComponent(email)}/disabled`, { json });
  }

  listInvitations(): Promise<OpenInvitation[]> {
    return this.http.items("/admin/invitations");
  }

  async withdrawInvitation(email: string): Promise<void> {
    await this.http.json("DELETE", `/admin/invitations/${encodeURIComponent(email)}`);
  }

  invite(email: string): Promise<Invitation> {
    return this.http.json("POST", "/admin/invitations", { json: { email } });
  }
}
