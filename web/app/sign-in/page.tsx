"use client";

import { redirect } from "next/navigation";

/** The shell asks for the sign-in, so this is shown only afterwards. */
export default function SignInPage(): never {
  redirect("/");
}
