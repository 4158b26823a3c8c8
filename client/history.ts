/** The chosen project's figures over time, and its place in the queue. */
import type { Queue } from "../core/accounts.ts";
import type { Page } from "../core/api.ts";
import type { BaseQuery, FoundBase, Point, PointQuery, Series } from "../core/history.ts";
import type { CallOptions, Http } from "./http.ts";

type Query = Partial<PointQuery> & Pick<PointQuery, "series">;

export class History {
  constructor(private readonly http: Http) {}

  listSeries(): Promise<Series[]> {
    return this.http.items("/series", { query: this.http.scoped() });
  }

  listPoints(query: Query): Promise<Page<Point>> {
    return this.http.json("GET", "/points", { query: this.http.scoped(query) });
  }

  pointsUrl(query: Query, format: "csv" | "json"): string {
    return this.http.url(format === "csv" ? "/points.csv" : "/points", this.http.scoped(query));
  }

  findBase(query: BaseQuery, options?: CallOptions): Promise<FoundBase> {
    return this.http.json("POST", "/bases", { ...options, query: this.http.scoped(), json: query });
  }

  getQueue(): Promise<Queue> {
    return this.http.json("GET", "/queue", { query: this.http.scoped() });
  }
}
