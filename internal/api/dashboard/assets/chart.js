import {byId, create, fromTemplate, keyedList, setText} from './dom.js';
import * as format from './format.js';

const margin = {left: 52, right: 2, top: 8, bottom: 20};

function shape(tag, attributes, text = '') {
  const element = document.createElementNS('http://www.w3.org/2000/svg', tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.textContent = text;
  return element;
}

// These give the top of an axis: a round value, whose half is round too.
function decimalTop(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [1, 2, 3, 4, 6, 8, 10].find(step => step * power >= value);
}
const binaryTop = value => 2 ** Math.ceil(Math.log2(value));
const timeTop = value => [1, 2, 4, 10, 20, 30, 60, 120, 240, 600, 1200, 1800].find(step => step >= value) ?? 3600 * binaryTop(value / 3600);

class Chart {
  samples = [];
  cursor = null; // the time of the sample that is pointed at

  // series maps the samples' keys to their labels. headline gives a sample's one figure.
  constructor(settings) {
    Object.assign(this, settings);
    this.element = byId('charts').appendChild(fromTemplate('chart-template'));
    setText(this.element.querySelector('h3'), this.title);
    this.svg = this.element.querySelector('svg');
    this.showLegend = keyedList(this.element.querySelector('.legend'), {
      key: entry => entry.index,
      make: () => create('span', 'key'),
      fill(element, {index, text}) {
        element.dataset.series = index;
        setText(element, text);
      },
    });
    this.svg.onpointermove = event => this.pointNear(event.clientX - this.svg.getBoundingClientRect().left);
    this.svg.onpointerleave = this.svg.onblur = () => this.point(null);
    this.svg.onkeydown = event => this.step(event);
    new ResizeObserver(() => this.draw()).observe(this.svg);
  }

  show(samples, from, to, remark) {
    Object.assign(this, {samples, from, to, remark});
    this.draw();
  }

  point(sample) {
    this.cursor = sample?.time ?? null;
    this.draw();
  }

  pointNear(x) {
    const distance = sample => Math.abs(this.x(sample.time) - x);
    this.point(this.samples.reduce((best, sample) => distance(sample) < distance(best) ? sample : best, this.samples[0]));
  }

  step(event) {
    const at = this.samples.findLastIndex(sample => sample.time <= (this.cursor ?? Infinity));
    const next = {ArrowLeft: at - 1, ArrowRight: at + 1, Home: 0, End: this.samples.length - 1}[event.key];
    if (next === undefined || event.altKey) return;
    event.preventDefault();
    this.point(this.samples[Math.max(next, 0)]);
  }

  x(time) {
    return margin.left + (this.svg.clientWidth - margin.left - margin.right) * (time - this.from) / (this.to - this.from);
  }

  draw() {
    if (this.samples.length === 0 || this.svg.clientWidth === 0) return;
    const pointed = this.samples.find(sample => sample.time === this.cursor);
    this.caption(pointed);
    const keys = Object.keys(this.series);
    const top = this.top(Math.max(this.least, ...this.samples.flatMap(sample => keys.map(key => sample[key]))));
    const [left, right, floor] = [this.x(this.from), this.x(this.to), this.svg.clientHeight - margin.bottom];
    const y = value => floor - (floor - margin.top) * value / top;
    const shapes = [0, top / 2, top].flatMap(value => [
      shape('line', {class: 'grid', x1: left, x2: right, y1: y(value), y2: y(value)}),
      shape('text', {x: left - 6, y: y(value) + 4, 'text-anchor': 'end'}, this.format(value)),
    ]);
    shapes.push(
      shape('text', {x: left, y: floor + 15}, format.clock(this.from)),
      shape('text', {x: right, y: floor + 15, 'text-anchor': 'end'}, format.clock(this.to)));
    keys.forEach((key, index) => {
      const points = this.samples.map(sample => `${this.x(sample.time).toFixed(1)},${y(sample[key]).toFixed(1)}`).join(' ');
      shapes.push(
        shape('polygon', {class: 'area', 'data-series': index, points: `${this.x(this.samples[0].time)},${floor} ${points} ${right},${floor}`}),
        shape('polyline', {class: 'line', 'data-series': index, points}));
    });
    if (pointed) shapes.push(shape('line', {class: 'cursor', x1: this.x(pointed.time), x2: this.x(pointed.time), y1: margin.top, y2: floor}));
    this.svg.replaceChildren(...shapes);
  }

  caption(pointed) {
    const sample = pointed ?? this.samples.at(-1);
    const [reading, remark] = [this.headline(sample), pointed ? `at ${format.clock(pointed.time)}` : this.remark];
    setText(this.element.querySelector('.reading'), reading);
    setText(this.element.querySelector('.remark'), remark);
    this.svg.setAttribute('aria-label', `${this.title}: ${reading}, ${remark}. The arrow keys move through time.`);
    const entries = Object.entries(this.series).map(([key, label], index) => ({index, text: `${label} ${this.format(sample[key])}`}));
    this.showLegend(entries.length > 1 ? entries : []);
  }
}

const lag = new Chart({
  title: 'Lag', series: {lag_seconds: 'lag'}, format: format.duration, top: timeTop, least: 1,
  headline: sample => format.duration(sample.lag_seconds),
});
const throughput = new Chart({
  title: 'Throughput', series: {rows_delivered_per_second: 'stream', rows_copied_per_second: 'copy'}, format: format.count, top: decimalTop, least: 10,
  headline: sample => `${format.count(sample.rows_delivered_per_second + sample.rows_copied_per_second)}/s`,
});
const memory = new Chart({
  title: 'Memory', series: {process_bytes: 'process', buffered_bytes: 'reserved'}, format: format.bytes, top: binaryTop, least: 1 << 20,
  headline: sample => format.bytes(sample.process_bytes),
});

// showCharts draws the last minutes of the history. A young process fills the width with what it has.
export function showCharts(history, minutes, memoryQuota) {
  if (history.length === 0) return;
  const to = history.at(-1).time;
  const from = Math.max(to - minutes * 60_000, Math.min(history[0].time, to - 30_000));
  const samples = history.filter(sample => sample.time >= from);
  lag.show(samples, from, to, 'of the slowest table');
  throughput.show(samples, from, to, 'rows delivered');
  memory.show(samples, from, to, `quota ${format.bytes(memoryQuota)}`);
}
