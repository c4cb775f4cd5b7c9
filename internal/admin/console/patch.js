// A view is built anew for each answer. Only what differs reaches the page, so
// that focus, selection and scrolling stay. Elements therefore have attributes
// alone, and no listeners. Siblings are matched by tag, data-key and order.

/** @type {(parent: Element, wanted: Node[]) => void} */
export function patch(parent, wanted) {
  // The selection is read once, since that can force a layout.
  patchChildren(parent, wanted, [getSelection()?.anchorNode ?? null, document.activeElement]);
}

/** @type {(parent: Element, wanted: Node[], inUse: (?Node)[]) => void} */
function patchChildren(parent, wanted, inUse) {
  const present = Map.groupBy([...parent.childNodes].reverse(), keyOf);
  const children = wanted.map((node) => update(present.get(keyOf(node))?.pop(), node, inUse));
  for (const unused of [...present.values()].flat()) unused.remove();

  // A node that moves loses its focus and selection, so the others move around it.
  const held = inUse.flatMap((node) => children.filter((child) => child.contains(node)))[0];
  /** @type {?Node} */
  let next = parent.firstChild;
  for (const child of children) {
    if (child === next || child === held) next = child.nextSibling;
    else parent.insertBefore(child, next);
  }
}

/** @type {(node: Node) => string} */
const keyOf = (node) => `${node.nodeName} ${node instanceof HTMLElement ? (node.dataset.key ?? node.id) : ""}`;

/** @type {(old: Node | undefined, fresh: Node, inUse: (?Node)[]) => Node} */
function update(old, fresh, inUse) {
  if (!old) return fresh;
  if (old.isEqualNode(fresh)) return old;
  if (old instanceof Element && fresh instanceof Element) {
    for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
    for (const { name, value } of fresh.attributes) if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    patchChildren(old, [...fresh.childNodes], inUse);
  } else {
    old.nodeValue = fresh.nodeValue;
  }
  return old;
}
