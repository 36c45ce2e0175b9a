import {byId, create, fromTemplate, keyedList, setProse, setText} from './dom.js';
import * as format from './format.js';
import {setPauseButton} from './pause.js';
import {filterTables} from './tables.js';

const sinks = {mysql: 'MySQL', kafka: 'Kafka'};
const stateLists = new WeakMap();

function makeCard() {
  const card = fromTemplate('changefeed-template');
  const key = share => share.state;
  stateLists.set(card, [
    keyedList(card.querySelector('.shares'), {key, make: () => create('span'), fill(bar, {state, count}) {
      bar.dataset.state = state;
      bar.style.flexGrow = count;
    }}),
    keyedList(card.querySelector('.counts'), {key, make: () => create('button', 'key'), fill(button, {changefeed, state, count}) {
      button.dataset.state = state;
      button.onclick = () => filterTables(changefeed, state);
      setText(button, `${format.exact(count)} ${state}`);
    }}),
  ]);
  return card;
}

function fillCard(card, feed) {
  const part = selector => card.querySelector(selector);
  const shares = format.states.filter(state => feed.tables[state]).map(state => ({changefeed: feed.name, state, count: feed.tables[state]}));
  setText(part('.name'), feed.name);
  setText(part('.route'), `${feed.source} → ${sinks[feed.sink] ?? feed.sink}${feed.node ? `, on ${feed.node}` : ''}`);
  setText(part('.lag'), shares.length ? format.duration(feed.lag_seconds) : '–');
  setText(part('.rate'), format.count(feed.rows_per_second));
  setText(part('.backlog'), format.bytes(feed.backlog_bytes));
  setText(part('.delivered'), format.count(feed.rows_delivered + feed.rows_copied));
  stateLists.get(card).forEach(show => show(shares));
  part('.problem').hidden = !feed.error;
  setProse(part('.problem'), feed.error ?? '');
  card.classList.toggle('ended', feed.cut_over);
  setPauseButton(part('header button'), {subject: {changefeed: feed.name}, name: `changefeed ${feed.name}`, paused: feed.paused, possible: !feed.cut_over});
}

export const showChangefeeds = keyedList(byId('changefeeds'), {key: feed => feed.name, make: makeCard, fill: fillCard});

// healthOf returns the state and the words for the worst that is going on.
export function healthOf(all) {
  const feeds = all.filter(feed => !feed.cut_over);
  if (feeds.length === 0) return ['waiting', 'Cut over'];
  const down = feeds.filter(feed => feed.error && !feed.running);
  if (down.length) return ['failing', down.length === 1 ? `${down[0].name} is not running` : `${down.length} changefeeds are not running`];
  for (const state of format.states) {
    const count = feeds.reduce((sum, feed) => sum + (feed.tables[state] ?? 0), 0);
    if (count) return [state, `${format.tables(count)} ${state}`];
  }
  return ['waiting', feeds.every(feed => feed.running) ? 'No tables' : 'Starting'];
}
