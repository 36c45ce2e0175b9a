import {post} from './api.js';
import {byId, isEnabled, setEnabled, setProse, setText} from './dom.js';

const notice = byId('notice');
notice.querySelector('button').onclick = () => { notice.hidden = true; };

// Buttons whose command has not returned. A pause waits for the writes that are under way.
const waiting = new WeakSet();

// setPauseButton makes a button pause or resume a subject. It sends the event "changed" when that is done.
export function setPauseButton(button, {subject, name, paused, possible = true}) {
  if (waiting.has(button)) return;
  const [command, label, busyLabel] = paused ? ['resume', 'Resume', 'Resuming'] : ['pause', 'Pause', 'Pausing'];
  setText(button, label);
  setEnabled(button, possible);
  button.setAttribute('aria-label', `${label} ${name}`);
  button.onclick = async () => {
    if (!isEnabled(button)) return;
    waiting.add(button);
    setEnabled(button, false);
    setText(button, busyLabel);
    notice.hidden = true;
    try {
      await post(command, subject);
    } catch (error) {
      notice.hidden = false;
      setProse(notice.querySelector('span'), `${busyLabel} ${name}: ${error.message}`);
    }
    waiting.delete(button);
    document.dispatchEvent(new Event('changed'));
  };
}
