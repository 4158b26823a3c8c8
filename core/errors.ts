/** Every error code, with its HTTP status. Outside scripts match on the codes: add, never rename. */
export const ERROR_STATUS = {
  invalid_request: 400,
  invalid_config: 400,
  unauthorized: 401,
  forbidden: 403,
  not_found: 404,
  conflict: 409,
  cancelled: 409,
  too_large: 413,
  unsupported_input: 422,
  build_failed: 422,
  build_limit: 422,
  invalid_image: 422,
  program_crashed: 422,
  program_failed: 422,
  program_timed_out: 422,
  program_not_listening: 422,
  bad_response: 422,
  out_of_memory: 422,
  rate_limited: 429,
  limit_reached: 429,
  guest_crashed: 500,
  missing_tool: 500,
  internal: 500,
  unavailable: 503,
  worker_lost: 500,
  out_of_space: 507,
} as const;

export type ErrorCode = keyof typeof ERROR_STATUS;

export interface ErrorOptions {
  /** What the guest printed before it failed. It is a user's text, and must stay text. */
  console?: string;
  cause?: unknown;
}

/** The one error type. Its message is a sentence or two that name the cause and the remedy. */
export class UnikilnError extends Error {
  readonly code: ErrorCode;
  readonly console: string | undefined;

  constructor(code: ErrorCode, message: string, options: ErrorOptions = {}) {
    super(message, { cause: options.cause });
    this.name = "UnikilnError";
    this.code = code;
    this.console = options.console;
  }
}

/** For settings, flags and variables that cannot be used as they are. */
export function invalidConfig(message: string): UnikilnError {
  return new UnikilnError("invalid_config", message);
}
