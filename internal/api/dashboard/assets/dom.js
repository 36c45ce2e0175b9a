// Everything that comes from the process enters the page through here, and only as text.

export const byId = id => document.getElementById(id);

export const fromTemplate = id => byId(id).content.firstElementChild.cloneNode(true);

export function create(tag, className = '') {
  return Object.assign(document.createElement(tag), {className});
}

// Text that has not changed is left alone, so that it can be selected and copied.
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

// setProse is setText for a message that has commands in backquotes.
export function setProse(element, text) {
  if (element.dataset.text === text) return;
  element.dataset.text = text;
  element.replaceChildren(...text.split(/`(tailrace [^`]*)`/).map((part, i) =>
    i % 2 ? Object.assign(create('code'), {textContent: part}) : part));
}

// A button that is disabled in earnest would drop the keyboard's focus.
export const setEnabled = (button, enabled) => button.setAttribute('aria-disabled', !enabled);

export const isEnabled = button => button.getAttribute('aria-disabled') !== 'true';

// keyedList returns a function that makes the parent's last children show a list. An item keeps its
// element, and so the focus, from one call to the next.
export function keyedList(parent, {key, make, fill}) {
  let elements = new Map();
  return items => {
    const focused = document.activeElement;
    const byKeyboard = focused.matches(':focus-visible');
    const next = new Map(items.map(item => [key(item), elements.get(key(item)) ?? make()]));
    for (const [name, element] of elements) {
      if (!next.has(name)) element.remove();
    }
    let following = null;
    for (const item of items.toReversed()) {
      const element = next.get(key(item));
      fill(element, item);
      if (element.parentNode !== parent || element.nextSibling !== following) parent.insertBefore(element, following);
      following = element;
    }
    elements = next;
    if (focused !== document.activeElement && focused.isConnected) focused.focus({preventScroll: !byKeyboard});
  };
}
