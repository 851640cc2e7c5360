// The status page's views come from the monitor, which also takes its commands.
"use strict";

const ACTIONS = {
  accept: ["Accept as normal", "Its incidents end, and the way it behaves now becomes its reference."],
  relearn: ["Relearn", "It forgets all that it has learned, and gives no verdict until it has learned again."],
  mute: ["Mute", "It stays watched, but its alerts are held back. What is still open afterwards fires then."],
  unmute: ["Unmute", "Its present and planned mutes end. What is open fires now."],
};

async function call(path, options) {
  return (await fetch(path, { signal: AbortSignal.timeout(60_000), ...options })).json();
}

async function send(action, key, form) {
  const request = { action, keys: [key] };
  if (action === "mute") {
    Object.assign(request, { duration: form.duration.value, reason: form.reason.value });
    if (form.start.value) request.start = new Date(form.start.value).toISOString();
  }
  const headers = { Authorization: `Bearer ${form.token.value.trim()}`, "Content-Type": "application/json" };
  const reply = await call("api/commands", { method: "POST", headers, body: JSON.stringify(request) });
  const outcome = reply.outcomes?.[0];
  if (!outcome || outcome.result === "failed") throw new Error(reply.error ?? outcome.detail);
  sessionStorage.token = form.token.value;
  return outcome;
}

function ask(action, key) {
  const [title, effect] = ACTIONS[action];
  const form = $("ask").querySelector("form");
  form.reset();
  form.token.value = sessionStorage.token ?? "";
  fill($("ask-title"), `${title}: ${key}`);
  fill($("ask-effect"), effect);
  fill($("ask-error"));
  fill($("ask-confirm"), title);
  $("ask-mute").hidden = action !== "mute";
  form.onsubmit = async (event) => {
    event.preventDefault();
    $("ask-confirm").disabled = true;
    try {
      const outcome = await send(action, key, form);
      Object.assign(fill($("outcome"), `${key}: ${outcome.detail}`), { hidden: false, className: outcome.result === "done" ? "normal" : "warning" });
      $("ask").close();
      load();
    } catch (error) {
      fill($("ask-error"), error.message);
    }
    $("ask-confirm").disabled = false;
  };
  $("ask").showModal();
}

const source = {
  live: true,

  start() {
    // The demo's link carries its token. It is taken out of the address, so that a shared link does not.
    const given = new URLSearchParams(location.hash.slice(1));
    if (given.has("token")) {
      sessionStorage.token = given.get("token");
      given.delete("token");
      history.replaceState(null, "", `#${given}`);
    }
    fill($("actions"), Object.entries(ACTIONS).map(([action, [title]]) =>
      h("button", { id: action, onclick: () => ask(action, chosen.key) }, title)));
    $("ask-cancel").onclick = () => $("ask").close();
    addEventListener("hashchange", () => ($("outcome").hidden = true));
  },

  fleet: (search) => call(`api/fleet?${new URLSearchParams({ search })}`),
  key: async (key) => ({ key, ...(await call(`api/key?${new URLSearchParams({ key })}`)) }),

  decorate(key, { state, events_to_learn: toLearn, orders }, { commands }) {
    fill($("badges"), state && badge(state), orders?.muted && badge("muted"), toLearn && note(`Needs ${counted(toLearn, "more event")}`));
    const when = (seconds) => moment(1000 * seconds, true);
    fill($("orders"), (orders?.windows ?? []).map(({ start, end, reason }) =>
      h("li", {}, `Muted from ${when(start)} to ${when(end)} UTC`, reason && `: ${reason}`)));
    $("actions").hidden = key === null;
    $("unmute").hidden = orders?.windows.length === 0;
    for (const button of $("actions").children) {
      Object.assign(button, { disabled: !commands, title: commands ? "" : "Set http.token in the config to allow commands." });
    }
  },

  caveat: ({ caught_up: caughtUp, scope }) => [!caughtUp && "The monitor is behind its source, or cut off from it.", scope].filter(Boolean).join(" "),
};
