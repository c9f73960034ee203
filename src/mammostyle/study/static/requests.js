// Talking to the server. Any request is safe to repeat.

const PATIENCE_MS = 20_000;
const trouble = document.querySelector("#trouble");

function tell(title, reason, action) {
  trouble.querySelector("h2").textContent = title;
  trouble.querySelector("p").textContent = reason;
  trouble.querySelector("button").textContent = action;
  trouble.showModal();
  return new Promise((resolve) => (trouble.onclose = resolve));
}

/** The reply, once one gets through; null if the server refuses, or if `signal` calls it off. */
export async function request(seat, path, { body, signal, read = (reply) => reply.json() }) {
  for (;;) {
    let reason = "The study's server cannot be reached.";
    try {
      const reply = await fetch(path, {
        method: body ? "POST" : "GET",
        headers: { "Content-Type": "application/json", Seat: seat },
        body: JSON.stringify(body),
        signal: signal ?? AbortSignal.timeout(PATIENCE_MS),
      });
      if (reply.ok) return await read(reply);
      if (reply.status < 500) {
        await tell("That was not accepted", (await reply.json()).detail, "Continue");
        return null;
      }
      reason = "The server had a fault.";
    } catch {
      if (signal?.aborted) return null;
    }
    await tell("That did not get through", `${reason} Nothing is lost.`, "Try again");
  }
}
