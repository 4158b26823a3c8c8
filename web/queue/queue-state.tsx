import type { ReactNode } from "react";
import type { SWRResponse } from "swr";
import type { Queue } from "../../core/accounts.ts";
import { useProjectData } from "../account/session.tsx";
import { REFRESH_MS } from "../history/run-list.tsx";
import { client } from "../lib/client.ts";
import { Caution } from "../ui/states.tsx";

export function useQueue(): SWRResponse<Queue> {
  return useProjectData("queue", () => client.history.getQueue(), { refreshInterval: REFRESH_MS });
}

export function DrainNotice({ queue }: { queue: Queue | undefined }): ReactNode {
  return (
    queue?.draining && (
      <Caution>
        This service is drained: it accepts jobs, but starts none until its operator runs{" "}
        <code>unikiln admin resume</code> or starts it again.
      </Caution>
    )
  );
}
