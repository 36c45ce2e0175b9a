import {get, hasToken, Refusal, setToken} from './api.js';
import {healthOf, showChangefeeds} from './changefeeds.js';
import {showCharts} from './chart.js';
import {byId, setText} from './dom.js';
import * as format from './format.js';
import {showCluster, troubleOf} from './nodes.js';
import {refreshTables} from './tables.js';

const hour = 3_600_000;
// A refresh has the process look at every table, so a slow one is followed by a longer rest.
const [shortestRest, longestRest, thrift] = [2000, 15_000, 10];
const main = document.querySelector('main');
let history = [];
let memoryQuota = 0;

function drawCharts() {
  showCharts(history, Number(byId('range').querySelector(':checked').value), memoryQuota);
}

function showHealth(state, text) {
  byId('health').dataset.state = state;
  setText(byId('health'), text);
  document.title = `${text} · Tailrace`;
}

function showDisk(disk) {
  const quota = disk.quota_bytes ? ` of ${format.bytes(disk.quota_bytes)}` : '';
  const free = disk.available_bytes === undefined ? '' : `, ${format.bytes(disk.available_bytes)} free`;
  setText(byId('disk'), `Disk: ${format.bytes(disk.used_bytes)}${quota} used${free}`);
}

async function refresh() {
  const [summary, samples] = await Promise.all([get('summary'), get('history', {after: history.at(-1)?.time ?? 0})]);
  await refreshTables(summary.changefeeds);
  [main.hidden, byId('login').hidden, byId('offline').hidden] = [false, true, true];
  main.classList.remove('stale');
  setText(byId('version'), summary.version);
  const health = healthOf(summary.changefeeds);
  showHealth(...(['failing', 'stopped'].includes(health[0]) ? health : troubleOf(summary.cluster) ?? health));
  showCluster(summary.cluster);
  showChangefeeds(summary.changefeeds);
  showDisk(summary.disk);
  history = history.concat(samples).filter((sample, _, all) => sample.time > all.at(-1).time - hour);
  memoryQuota = summary.memory.quota_bytes;
  drawCharts();
}

function askForToken() {
  [main.hidden, byId('login').hidden, byId('offline').hidden] = [true, false, true];
  byId('wrong-token').hidden = !hasToken();
  showHealth('waiting', 'Token needed');
  byId('token').focus();
}

function showFailure(error) {
  const cause = error instanceof Refusal ? `refuses: ${error.message}` : 'does not answer';
  setText(byId('offline'), `The process ${cause}. ${main.hidden ? '' : 'What you see is out of date. '}Trying again.`);
  byId('offline').hidden = false;
  main.classList.add('stale');
  showHealth('failing', 'No connection');
  history = []; // it may come back as another process
}

const next = (target, type) => new Promise(resolve => target.addEventListener(type, resolve, {once: true}));

// poll has one refresh under way at a time, and none while nobody looks.
async function poll() {
  let wake;
  document.addEventListener('changed', () => wake());
  for (;;) {
    const woken = new Promise(resolve => { wake = resolve; });
    while (document.hidden) await next(document, 'visibilitychange');
    const began = performance.now();
    try {
      await refresh();
    } catch (error) {
      if (error.status === 401) {
        askForToken();
        await next(byId('login'), 'submit');
        continue;
      }
      showFailure(error);
    }
    const timer = setTimeout(wake, Math.min(Math.max(thrift * (performance.now() - began), shortestRest), longestRest));
    await woken;
    clearTimeout(timer);
  }
}

function setUpThemes() {
  const themes = ['auto', 'light', 'dark'];
  const apply = theme => {
    document.documentElement.dataset.theme = theme;
    localStorage.setItem('tailrace-theme', theme);
    setText(byId('theme'), `Theme: ${theme}`);
  };
  byId('theme').onclick = () => apply(themes[(themes.indexOf(document.documentElement.dataset.theme) + 1) % themes.length]);
  apply(localStorage.getItem('tailrace-theme') ?? 'auto');
}

byId('range').onchange = drawCharts;
byId('login').onsubmit = event => {
  event.preventDefault();
  setToken(byId('token').value.trim());
  byId('token').value = '';
};
setUpThemes();
poll();
