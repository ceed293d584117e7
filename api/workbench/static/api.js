// Addresses are relative, so the workbench also works under a proxy's path.

const KEY = "setpoint-key";
const forget = document.querySelector("#forget-key");
let asking = null;

export const hasKey = () => sessionStorage.getItem(KEY) !== null;

forget.hidden = !hasKey();
forget.addEventListener("click", () => {
  sessionStorage.removeItem(KEY);
  location.reload();
});

/** Requests that fail together share one dialog. Resolves to whether a key was given. */
function askForKey() {
  asking ??= new Promise((resolve) => {
    const dialog = document.querySelector("#key-dialog");
    const input = dialog.querySelector("input");
    dialog.querySelector(".error").textContent = hasKey() ? "That key is not valid, or was revoked." : "";
    dialog.onclose = () => {
      const given = dialog.returnValue === "use";
      if (given) sessionStorage.setItem(KEY, input.value.trim());
      forget.hidden = !hasKey();
      input.value = dialog.returnValue = "";
      asking = null;
      resolve(given);
    };
    dialog.showModal();
  });
  return asking;
}

export async function send(path, options = {}) {
  const key = sessionStorage.getItem(KEY);
  const headers = { ...options.headers, ...(key && { Authorization: `Bearer ${key}` }) };
  const response = await fetch(path, { ...options, headers }).catch(() => {
    throw new Error("The service cannot be reached. Check that it is running, then try again.");
  });
  if (response.ok) return response;
  if (response.status === 401 && (key !== sessionStorage.getItem(KEY) || (await askForKey()))) return send(path, options);
  if (response.status === 401) throw Object.assign(new Error("This service needs an API key."), { code: "no_key" });
  const problem = await response.json().catch(() => ({}));
  throw Object.assign(new Error(problem.detail ?? `The service answered ${response.status}.`), { code: problem.code });
}

export const get = async (path) => (await send(path)).json();

const sendingJson = (method) => async (path, body) => {
  const headers = { "Content-Type": "application/json" };
  return (await send(path, { method, headers, body: JSON.stringify(body) })).json();
};

export const [post, put] = [sendingJson("POST"), sendingJson("PUT")];

export const remove = (path) => send(path, { method: "DELETE" });

/** A link cannot carry the key, so files are fetched first. */
export async function blobUrl(path) {
  return URL.createObjectURL(await (await send(path)).blob());
}

export async function download(path, name) {
  const link = Object.assign(document.createElement("a"), { href: await blobUrl(path), download: name });
  link.click();
  URL.revokeObjectURL(link.href);
}
