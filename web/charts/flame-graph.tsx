/** A flame graph, callers above. It is plain elements, so names stay text and frames take the keyboard. */
import { type CSSProperties, type ReactNode, useState } from "react";
import { type Frame, visibleCallees } from "../../core/flame-graph.ts";
import { KERNEL_FRAME } from "../../core/profile.ts";
import { frameLabel } from "../../core/profile-diff.ts";
import { targetColour } from "../lib/targets.ts";
import styles from "./flame-graph.module.css";

interface Props {
  frame: Frame;
  /** The samples of the whole graph, and of the part shown. */
  total: number;
  shown: number;
  onChoose: (frame: Frame) => void;
}

/** A differential graph is coloured by growth, and any other by whose work a frame is. */
function toneOf({ name, growthPercent }: Frame): string | undefined {
  if (growthPercent === undefined) return name.startsWith(KERNEL_FRAME) ? "kernel" : undefined;
  if (growthPercent === 0) return undefined;
  return growthPercent > 0 ? "grew" : "shrank";
}

function Branch(props: Props): ReactNode {
  const { frame, total, shown, onChoose } = props;
  const label = frameLabel(frame, total);
  return (
    <>
      <button
        type="button"
        className={styles.frame}
        data-tone={toneOf(frame)}
        title={label}
        onClick={() => onChoose(frame)}
      >
        {label}
      </button>
      <div className={styles.callees}>
        {visibleCallees(frame, shown).map((callee) => (
          <div key={callee.name} style={{ width: `${(callee.count / frame.count) * 100}%` }}>
            <Branch {...props} frame={callee} />
          </div>
        ))}
      </div>
    </>
  );
}

interface Graph {
  root: Frame;
  label: string;
  legend: string;
  /** Whose colour the kernel's frames have. */
  target?: string;
}

export function FlameGraph({ root, label, legend, target = "unikernel" }: Graph): ReactNode {
  const [chosen, setChosen] = useState<Frame>();
  const top = chosen ?? root;
  return (
    <section aria-label={label} className="stack tight">
      <p className="muted small">{legend} Choose a frame to widen it, and the top one to go back.</p>
      <div style={{ "--kernel": targetColour(target) } as CSSProperties}>
        <Branch
          frame={top}
          total={root.count}
          shown={top.count}
          onChoose={(frame) => setChosen(frame === top ? undefined : frame)}
        />
      </div>
    </section>
  );
}
