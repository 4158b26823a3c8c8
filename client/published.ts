/** What needs no account. */
import type {
  ApplicationBoard,
  BoardKey,
  Boards,
  KernelBoard,
  Machine,
  SharedRun,
} from "../core/publishing.ts";
import type { Http } from "./http.ts";

const pathOf = (slug: string): string => `/shared/${encodeURIComponent(slug)}`;

export class Published {
  constructor(private readonly http: Http) {}

  getRun(slug: string): Promise<SharedRun> {
    return this.http.json("GET", pathOf(slug));
  }

  runUrl(slug: string, part?: "samples.csv" | "log" | "image"): string {
    return this.http.url(part ? `${pathOf(slug)}/${part}` : pathOf(slug));
  }

  listBoards(): Promise<Boards> {
    return this.http.json("GET", "/boards");
  }

  getApplicationBoard(query: BoardKey): Promise<ApplicationBoard> {
    return this.http.json("GET", "/boards/applications", { query });
  }

  getKernelBoard(query: Machine): Promise<KernelBoard> {
    return this.http.json("GET", "/boards/kernels", { query });
  }
}
