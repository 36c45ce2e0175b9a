const threeDigits = new Intl.NumberFormat('en', {notation: 'compact', maximumSignificantDigits: 3});

export const exact = n => n.toLocaleString('en');

export const count = n => threeDigits.format(n < 10 ? Math.round(n * 10) / 10 : Math.round(n));

export function bytes(n) {
  const units = ['B', 'KiB', 'MiB', 'GiB', 'TiB', 'PiB'];
  for (; n >= 1024 && units.length > 1; n /= 1024) units.shift();
  return `${n < 10 ? +n.toFixed(1) : Math.round(n)} ${units[0]}`;
}

export function duration(seconds) {
  if (seconds > 0 && seconds < 0.9995) return `${Math.round(seconds * 1000)} ms`;
  if (seconds < 59.5) return `${+seconds.toFixed(seconds < 10 ? 1 : 0)} s`;
  const pair = (total, size, large, small) => `${Math.floor(total / size)}${large}` + (total % size ? ` ${total % size}${small}` : '');
  if (seconds < 3600) return pair(Math.round(seconds), 60, 'm', 's');
  if (seconds < 86400) return pair(Math.round(seconds / 60), 60, 'h', 'm');
  return pair(Math.round(seconds / 3600), 24, 'd', 'h');
}

export const clock = milliseconds => new Date(milliseconds).toLocaleTimeString([], {hourCycle: 'h23'});

export const tables = n => `${exact(n)} ${n === 1 ? 'table' : 'tables'}`;

// This begins with the state that most needs the operator.
export const states = ['stopped', 'failing', 'retrying', 'paused', 'copying', 'indexing', 'catching-up', 'queued', 'waiting', 'replicating'];
