// The process filters, sorts and pages the tables, so this page never holds more than a few of them.

import {get} from './api.js';
import {byId, create, fromTemplate, isEnabled, keyedList, setEnabled, setProse, setText} from './dom.js';
import * as format from './format.js';
import {setPauseButton} from './pause.js';

const pageSize = 50;
const copiedStates = ['indexing', 'catching-up', 'replicating'];
const filters = {search: byId('search'), changefeed: byId('changefeed'), state: byId('state')};
let offset = 0;
let pausedFeeds = new Set();

function turnTo(first) {
  offset = first;
  document.dispatchEvent(new Event('changed'));
}

export function filterTables(changefeed, state) {
  [filters.search.value, filters.changefeed.value, filters.state.value] = ['', changefeed, state];
  filters.state.focus();
  turnTo(0);
}

function optionList(select, all) {
  select.append(new Option(all, ''));
  return keyedList(select, {key: value => value, make: () => create('option'), fill: setText});
}

const showFeedOptions = optionList(filters.changefeed, 'All changefeeds');
optionList(filters.state, 'All states')(format.states);
byId('filters').oninput = () => turnTo(0);
byId('previous').onclick = event => isEnabled(event.target) && turnTo(Math.max(offset - pageSize, 0));
byId('next').onclick = event => isEnabled(event.target) && turnTo(offset + pageSize);
document.addEventListener('keydown', event => {
  if (event.key !== '/' || event.ctrlKey || event.metaKey || event.target.matches('input:not([type=radio])')) return;
  event.preventDefault();
  filters.search.focus();
});

function showCopy(cell, table) {
  const bar = cell.querySelector('progress');
  let text = table.rows_copied ? `${format.count(table.rows_copied)} ${table.rows_copied === 1 ? 'row' : 'rows'}` : '–';
  bar.hidden = !table.rows_estimated || copiedStates.includes(table.state);
  if (!bar.hidden) {
    // It stops short of the end, since the server's estimate may be low.
    bar.value = Math.min(Math.floor(100 * table.rows_copied / table.rows_estimated), 99);
    text = `${bar.value}% of ${format.count(table.rows_estimated)}`;
    if (table.copy_seconds_left && table.state === 'copying') text += `, ${format.duration(Math.ceil(table.copy_seconds_left))} left`;
  }
  setText(cell.querySelector('span'), text);
}

function fillRow(row, table) {
  const part = selector => row.querySelector(selector);
  setText(part('.name'), table.name);
  setText(part('.feed'), table.changefeed);
  setText(part('.badge'), table.state);
  part('.badge').dataset.state = table.state;
  showCopy(part('.copy'), table);
  setText(part('.lag'), format.duration(table.lag_seconds));
  setText(part('.rate'), format.count(table.rows_per_second));
  setText(part('.backlog'), format.bytes(table.backlog_bytes));
  part('.trouble').hidden = !table.error;
  // The position that an error may begin with is long, and would bury the cause.
  const [, position, cause] = /^(?:(at \S+): )?(.*)$/s.exec(table.error ?? '');
  setProse(part('.error'), cause);
  setText(part('.position'), position ?? '');
  setProse(part('.remedy'), table.remedy ?? '');

  const paused = table.paused || table.state === 'paused';
  const pausedWith = pausedFeeds.has(table.changefeed) ? 'its changefeed' : paused && !table.paused ? 'another table of its group' : '';
  part('button').title = pausedWith && `It is paused with ${pausedWith}. Resume that.`;
  setPauseButton(part('button'), {
    subject: {changefeed: table.changefeed, table: table.quoted_name}, name: `${table.name} of ${table.changefeed}`, paused, possible: !pausedWith,
  });
}

const showRows = keyedList(byId('tables'), {
  key: table => `${table.changefeed} ${table.quoted_name}`, make: () => fromTemplate('table-template'), fill: fillRow,
});

export async function refreshTables(feeds) {
  pausedFeeds = new Set(feeds.filter(feed => feed.paused).map(feed => feed.name));
  showFeedOptions(feeds.map(feed => feed.name));
  const first = offset;
  const query = {search: filters.search.value.trim(), changefeed: filters.changefeed.value, state: filters.state.value};
  const {total, tables} = await get('tables', {...query, offset: first, limit: pageSize});
  if (first !== offset) return; // another refresh follows
  if (first > 0 && tables.length === 0) {
    turnTo(Math.max(Math.ceil(total / pageSize) - 1, 0) * pageSize);
    return;
  }
  showRows(tables);
  const range = total > pageSize ? `${format.exact(first + 1)}–${format.exact(first + tables.length)} of ` : '';
  setText(byId('count'), total === 0 && Object.values(query).some(Boolean) ? 'No table matches' : range + format.tables(total));
  setEnabled(byId('previous'), first > 0);
  setEnabled(byId('next'), first + pageSize < total);
}
