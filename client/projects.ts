/** Projects, their members and their secrets. */
import type { Member, NewSecret, Project, Secret } from "../core/accounts.ts";
import type { CallOptions, Http } from "./http.ts";

const pathOf = (...parts: string[]): string => `/projects/${parts.map(encodeURIComponent).join("/")}`;

export class Projects {
  constructor(private readonly http: Http) {}

  list(options?: CallOptions): Promise<Project[]> {
    return this.http.items("/projects", options);
  }

  create(name: string): Promise<Project> {
    return this.http.json("POST", "/projects", { json: { name } });
  }

  async delete(project: string): Promise<void> {
    await this.http.json("DELETE", pathOf(project));
  }

  listMembers(project: string): Promise<Member[]> {
    return this.http.items(pathOf(project, "members"));
  }

  async setMember(project: string, { email, role }: Member): Promise<void> {
    await this.http.json("PUT", pathOf(project, "members", email), { json: { role } });
  }

  async removeMember(project: string, email: string): Promise<void> {
    await this.http.json("DELETE", pathOf(project, "members", email));
  }

  async leave(project: string): Promise<void> {
    await this.http.json("POST", pathOf(project, "leave"));
  }

  listSecrets(project: string): Promise<Secret[]> {
    return this.http.items(pathOf(project, "secrets"));
  }

  async setSecret(project: string, name: string, json: NewSecret): Promise<void> {
    await this.http.json("PUT", pathOf(project, "secrets", name), { json });
  }

  async deleteSecret(project: string, name: string): Promise<void> {
    await this.http.json("DELETE", pathOf(project, "secrets", name));
  }

  badgeUrl(project: string): string {
    return this.http.url(pathOf(project, "badge.svg"));
  }
}
