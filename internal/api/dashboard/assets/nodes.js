import {byId, fromTemplate, keyedList, setProse, setText} from './dom.js';
import * as format from './format.js';

function stateOf(node) {
  if (node.error) return ['failing', 'No answer', node.error];
  if (node.differences) return ['paused', 'Differs', `Its configuration is not the one in force: it ${node.differences.join(', ')}.`];
  const count = node.changefeeds.length;
  return count ? ['replicating', `${format.exact(count)} changefeed${count === 1 ? '' : 's'}`, ''] : ['waiting', 'Standing by', ''];
}

function fillCard(card, node) {
  const part = selector => card.querySelector(selector);
  const [state, words, problem] = stateOf(node);
  setText(part('.name'), node.name);
  setText(part('.role'), node.leads ? 'leader' : '');
  part('.badge').dataset.state = state;
  setText(part('.badge'), words);
  setText(part('.facts'), `${node.url} · ${node.version}`);
  part('.problem').hidden = !problem;
  setProse(part('.problem'), problem);
}

const showNodes = keyedList(byId('nodes'), {key: node => node.name, make: () => fromTemplate('node-template'), fill: fillCard});

// A process that runs alone has no cluster.
export function showCluster(cluster) {
  byId('cluster').hidden = !cluster;
  if (!cluster) return;
  setText(byId('seen-by'), `As node ${cluster.node} sees them`);
  byId('cluster-problem').hidden = !cluster.error;
  setProse(byId('cluster-problem'), cluster.error ?? '');
  showNodes(cluster.nodes.map(node => ({...node, leads: node.name === cluster.leader})));
}

// troubleOf returns the state and the words for what is wrong with the cluster itself, if anything is.
export function troubleOf(cluster) {
  if (cluster?.error) return ['retrying', 'Out of touch with the cluster'];
  if (cluster?.nodes.some(node => node.error)) return ['retrying', 'A node does not answer'];
  if (cluster?.nodes.some(node => node.differences)) return ['retrying', 'Configurations differ'];
}
