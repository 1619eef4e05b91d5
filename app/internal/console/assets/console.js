// Keyboard use, live figures and the rules editor. Every page works without it.
'use strict';

const all = (selector, root = document) => [...root.querySelectorAll(selector)];
const typing = (element) => element.matches('textarea, select, input:not([type=radio], [type=checkbox])');

async function fetchPage(url, options) {
  const answer = await fetch(url, {...options, headers: {'Sluice-Refresh': '1'}, signal: AbortSignal.timeout(20000)});
  if (answer.status === 401 && !options) location.reload(); // to sign in again
  if (answer.status >= 500) throw new Error(answer.statusText);
  return new DOMParser().parseFromString(await answer.text(), 'text/html');
}

// An element with data-key is pressed, or focused, by those keys.
let prefix = '';
document.addEventListener('keydown', (event) => {
  if (event.key === 'Enter' && (event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    return event.target.form?.querySelector('[data-default]')?.click();
  }
  if (typing(event.target)) return event.key === 'Escape' && event.target.blur();
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const keys = prefix + event.key;
  prefix = keys === 'g' ? 'g ' : '';
  const target = all('[data-key]').find((element) => element.dataset.key === keys);
  if (target) {
    event.preventDefault();
    // A key that is held down must not decide one order after another.
    if (!event.repeat) typing(target) ? target.focus() : target.click();
  } else if (keys === 'j' || keys === 'k') {
    const rows = all('main a.row');
    rows[Math.max(0, rows.indexOf(document.activeElement) + (keys === 'j' ? 1 : -1))]?.focus();
  }
});

// A form is sent once, and shows that it is at work.
document.addEventListener('submit', (event) => {
  if (event.target.method !== 'post') return;
  if (document.querySelector('[aria-busy]')) return event.preventDefault();
  event.submitter?.setAttribute('aria-busy', 'true');
});
addEventListener('pageshow', () => all('[aria-busy]').forEach((button) => button.removeAttribute('aria-busy')));

for (const current of all('.side [aria-current], .queue [aria-current]')) {
  const list = current.parentElement;
  list.scrollTo(current.offsetLeft - list.clientWidth / 3, current.offsetTop - list.clientHeight / 2);
}

// An element with data-live follows the server's copy, unless it is being used.
// "still" also holds under the pointer, and "until-gone" reloads the page once the server drops it.
function inUse(element) {
  const selection = getSelection();
  return element.contains(document.activeElement) || element.querySelector('a:hover, .feed li:hover') ||
    (element.dataset.live === 'still' && element.matches(':hover')) ||
    (!selection.isCollapsed && selection.containsNode(element, true));
}

async function refresh() {
  const stale = document.getElementById('stale');
  try {
    if (document.hidden || document.querySelector('[aria-busy]')) return;
    const fresh = await fetchPage(location.href);
    for (const element of all('[data-live]')) {
      const next = fresh.getElementById(element.id);
      if (element.dataset.live === 'until-gone') {
        if (!next) location.reload();
      } else if (next && !inUse(element) && !next.isEqualNode(element)) {
        element.replaceWith(next);
      }
    }
    stale.hidden = true;
  } catch {
    stale.hidden = false;
  } finally {
    setTimeout(refresh, 3000);
  }
}
if (document.querySelector('main [data-live]:not(#stuck:empty)')) setTimeout(refresh, 3000);

// The editor is a transparent textarea over a copy of its text, which has the numbers, colours and mistakes.
function startEditor(editor) {
  const area = editor.querySelector('textarea');
  const findings = document.getElementById('findings');
  const make = (tag, className, textContent) => Object.assign(document.createElement(tag), {className, textContent});
  const backdrop = editor.insertBefore(make('div', 'backdrop', ''), area);
  backdrop.ariaHidden = true;
  editor.classList.add('rich');

  function paint() {
    const mistakes = Map.groupBy(all('[data-line]', findings), (item) => Number(item.dataset.line));
    backdrop.replaceChildren(...area.value.split('\n').map((text, i) => {
      const line = make('div', mistakes.has(i + 1) ? 'bad' : '', '');
      const [, code, comment = ''] = text.match(/^(.*?)((?:^|\s)#.*)?$/s);
      line.id = `L${i + 1}`;
      line.append(...code.split(/(\w+:)(?=\s|$)/).map((part, j) => j % 2 ? make('span', 'name', part) : part), make('span', 'faint', comment));
      for (const item of mistakes.get(i + 1) ?? []) line.append(make('em', '', item.lastElementChild.textContent));
      return line;
    }));
  }

  function goTo(hash) {
    const line = /^#L\d+$/.test(hash) && backdrop.querySelector(hash);
    if (!line) return;
    const start = area.value.split('\n', hash.slice(2) - 1).reduce((n, text) => n + text.length + 1, 0);
    area.setSelectionRange(start, start);
    area.focus({preventScroll: true});
    editor.scrollTo(0, line.offsetTop - editor.clientHeight / 3);
  }

  async function check() {
    const source = area.value;
    const fresh = await fetchPage(location.pathname, {method: 'POST', body: new URLSearchParams({source})}).catch(() => null);
    if (source !== area.value) return;
    findings.replaceChildren(...fresh?.getElementById('findings')?.children ?? [make('li', 'bad', 'The draft cannot be checked now. Copy it before you leave this page.')]);
    paint();
  }

  let timer, changed = 'changed' in editor.dataset;
  area.addEventListener('input', () => {
    changed = true;
    paint();
    // What is shown below is about the text as it was.
    document.getElementById('result')?.setAttribute('inert', '');
    clearTimeout(timer);
    timer = setTimeout(check, 400);
  });
  findings.addEventListener('click', (event) => {
    if (!event.target.hash) return;
    event.preventDefault();
    goTo(event.target.hash);
  });
  editor.closest('main').addEventListener('submit', () => { changed = false; }); // the draft goes along
  addEventListener('beforeunload', (event) => { if (changed) event.preventDefault(); });
  paint();
  goTo(findings.querySelector('a')?.hash ?? location.hash);
}
all('.editor').forEach(startEditor);
