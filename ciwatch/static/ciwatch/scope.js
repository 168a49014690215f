// The repository and the window, where the server cannot see to them. See dashboards/kit/carrying.py.

// An address that names its own first day has its own last day too.
export function carrying(path) {
  const here = new URLSearchParams(location.search);
  const url = new URL(path, location.href);
  const names = url.searchParams.has("since") ? ["repo"] : ["repo", "since", "until"];
  for (const name of names) {
    if (here.get(name) && !url.searchParams.has(name)) url.searchParams.set(name, here.get(name));
  }
  return url;
}

// After Back, a browser shows the choices with which the reader left, over the data from before them.
export function resetChoices() {
  for (const form of document.querySelectorAll("form:not([method=post])")) HTMLFormElement.prototype.reset.call(form);
}
