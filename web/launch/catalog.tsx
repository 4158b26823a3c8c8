import type { ReactNode } from "react";
import useSWR from "swr";
import { client } from "../lib/client.ts";
import { Empty, Failed, Loading } from "../ui/states.tsx";
import type { Source } from "./draft.ts";
import styles from "./sources.module.css";

interface Props {
  source: Source | undefined;
  onChoose: (source: Source) => void;
}

export function Catalog({ source, onChoose }: Props): ReactNode {
  const { data, error, mutate } = useSWR("catalog", () => client.listCatalog());
  const chosen = source && "input" in source && "catalog" in source.input ? source.input.catalog : undefined;
  return (
    <fieldset className={styles.catalog}>
      <legend className="muted small">Or pick one from the catalog</legend>
      {!data && (error ? <Failed error={error} onRetry={() => mutate()} /> : <Loading what="the catalog" />)}
      {data?.length === 0 && (
        <Empty>
          The catalog is empty. <code>npm run setup</code> builds it.
        </Empty>
      )}
      {data?.map(({ name, description }) => (
        <label key={name} className={styles.entry} title={description}>
          <input
            type="radio"
            name="catalog"
            checked={name === chosen}
            onChange={() => onChoose({ name, input: { catalog: name } })}
          />
          {name}
        </label>
      ))}
      <p className="muted small" aria-live="polite">
        {data?.find(({ name }) => name === chosen)?.description}
      </p>
    </fieldset>
  );
}
