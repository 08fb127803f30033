// Keeps a page's figures current. It changes only the nodes that differ, so that focus, scrolling
// and open folds stay as they are.

const INTERVAL_MS = 3000
const PATIENCE_MS = 10_000

/**
 * @param {ChildNode} shown
 * @param {ChildNode} fresh
 */
function patch(shown, fresh) {
  if (shown.isEqualNode(fresh)) return
  if (!(shown instanceof Element && fresh instanceof Element) || shown.tagName !== fresh.tagName) {
    shown.replaceWith(fresh)
    return
  }
  // A link must not come to mean another run just as someone follows it.
  if (shown.matches('tbody:has(a:focus, a:hover)')) return

  for (const name of shown.getAttributeNames()) {
    if (name !== 'open' && !fresh.hasAttribute(name)) shown.removeAttribute(name)
  }
  for (const { name, value } of fresh.attributes) shown.setAttribute(name, value)
  const children = [...shown.childNodes]
  for (const child of [...fresh.childNodes]) {
    const twin = children.shift()
    if (twin) patch(twin, child)
    else shown.append(child)
  }
  for (const leftOver of children) leftOver.remove()
}

/** @returns {Promise<boolean>} Whether the service answered with a page. */
async function refresh() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(PATIENCE_MS) })
  const page = new DOMParser().parseFromString(await response.text(), 'text/html')
  const [shown, fresh] = [document, page].map((it) => it.querySelector('main'))
  if (shown && fresh) patch(shown, fresh)
  return Boolean(fresh)
}

for (;;) {
  await new Promise((resolve) => setTimeout(resolve, INTERVAL_MS))
  const isSelecting = getSelection()?.isCollapsed === false
  if (document.hidden || isSelecting || !document.querySelector('#live:checked')) continue
  const isCurrent = await refresh().catch(() => false)
  document.querySelector('#stale')?.toggleAttribute('hidden', isCurrent)
}
