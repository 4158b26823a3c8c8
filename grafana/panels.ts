/** Panels and variables that read the `grafana` schema's views. The SDK has no PostgreSQL query, so that is written here. */
import type { Builder, Dataquery } from "@grafana/grafana-foundation-sdk/cog";
import {
  DashboardBuilder,
  QueryVariableBuilder,
  VariableRefresh,
  VariableSort,
} from "@grafana/grafana-foundation-sdk/dashboard";
import { PanelBuilder as Table } from "@grafana/grafana-foundation-sdk/table";
import { PanelBuilder as Timeseries } from "@grafana/grafana-foundation-sdk/timeseries";

/** As in provisioning/datasources/unikiln.yaml. */
const datasource = { type: "grafana-postgresql-datasource", uid: "unikiln" };

function query(rawSql: string, format: "table" | "time_series"): Builder<Dataquery> {
  const target = {
    refId: "A",
    datasource,
    editorMode: "code",
    rawQuery: true,
    format,
    rawSql: rawSql.replace(/\s+/g, " "),
  };
  return { build: () => ({ ...target, _implementsDataqueryVariant() {} }) };
}

export function dashboard(name: string, uid: string, from: string): DashboardBuilder {
  return new DashboardBuilder(`Unikiln ${name}`)
    .uid(uid)
    .tags(["unikiln"])
    .readonly()
    .time({ from, to: "now" });
}

export function graph(title: string, unit: string, sql: string): Timeseries {
  return new Timeseries()
    .title(title)
    .datasource(datasource)
    .unit(unit)
    .min(0)
    .span(12)
    .height(9)
    .withTarget(query(sql, "time_series"));
}

export function table(title: string, sql: string): Table {
  return new Table().title(title).datasource(datasource).span(12).height(9).withTarget(query(sql, "table"));
}

export function variable(name: string, sql: string): QueryVariableBuilder {
  return new QueryVariableBuilder(name)
    .datasource(datasource)
    .query(sql)
    .refresh(VariableRefresh.OnDashboardLoad)
    .sort(VariableSort.AlphabeticalAsc);
}

/** The variable's value as an SQL literal, which Grafana quotes. */
export const chosen = (name: string): string => `\${${name}:sqlstring}`;
