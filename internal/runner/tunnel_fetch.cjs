// Sandgate has Node load this file first. It makes fetch obey https_proxy, http_proxy and no_proxy
// in the versions that lack NODE_USE_ENV_PROXY. Every version of Node must be able to parse it.
'use strict';

if (Object.getOwnPropertyDescriptor(global, 'fetch') && process.env.NODE_USE_ENV_PROXY === '1') {
  if (process.allowedNodeEnvironmentFlags.has('--use-env-proxy')) {
    hideProxyWarning();
  } else {
    wrapFetch();
  }
}

// Node 22 warns at every start that its proxy support is experimental. The option that hides
// a warning cannot go in NODE_OPTIONS, since older versions refuse to start with it.
function hideProxyWarning() {
  for (const print of process.listeners('warning')) {
    process.off('warning', print).on('warning', (warning) => warning.code === 'UNDICI-EHPA' || print(warning));
  }
}

function wrapFetch() {
  const original = global.fetch;
  let ready = false;
  global.fetch = function fetch(input, init = undefined) {
    if (!ready) {
      ready = true;
      proxyGlobalAgent();
    }
    return original(input, init);
  };
}

// These versions do not export undici, the library behind fetch, so the only way in is the options
// of its global agent. A dispatcher or a connect function of the program's own is left alone.
function proxyGlobalAgent() {
  new Headers(); // Loads undici, which is too slow to do at every start.
  const agent = global[Symbol.for('undici.globalDispatcher.1')] || {};
  const options = agent[Object.getOwnPropertySymbols(agent).find((key) => key.description === 'options')];
  if (options && typeof options.connect !== 'function') {
    const settings = options.connect;
    options.connect = (target, done) => connect(target, settings).then((socket) => done(null, socket), done);
  }
}

function variable(name) {
  return process.env[name] || process.env[name.toUpperCase()] || '';
}

function isDirect(host) {
  return variable('no_proxy').toLowerCase().split(/[ ,]+/).some((entry) =>
    entry === '*' || (entry !== '' && ('.' + host).endsWith('.' + entry.replace(/^\*?\./, ''))));
}

function connect(target, settings) {
  const net = require('net');
  const secure = target.protocol === 'https:';
  const host = target.hostname.replace(/^\[|\]$/g, '');
  const port = Number(target.port) || (secure ? 443 : 80);
  const proxy = variable(secure ? 'https_proxy' : 'http_proxy');
  const opened = proxy && !isDirect(host)
    ? tunnel(proxy, (net.isIPv6(host) ? `[${host}]` : host) + ':' + port)
    : when('connect', net.connect(Object.assign({ noDelay: true }, settings, { host, port })));
  if (!secure) return opened;
  const servername = net.isIP(host) ? undefined : host;
  return opened.then((socket) =>
    when('secureConnect', require('tls').connect(Object.assign({ servername }, settings, { socket, host }))));
}

function when(event, socket) {
  return new Promise((resolve, reject) => socket.once(event, () => resolve(socket)).on('error', reject));
}

function tunnel(proxy, authority) {
  return new Promise((resolve, reject) => {
    const url = new URL(proxy);
    const headers = { host: authority };
    if (url.username) {
      headers['proxy-authorization'] = 'Basic ' + btoa(decodeURIComponent(url.username + ':' + url.password));
    }
    require('http').request(url.origin, { method: 'CONNECT', path: authority, headers, agent: false })
      .on('error', reject)
      .on('connect', (response, socket) => {
        if (response.statusCode === 200) return resolve(socket.setNoDelay(true));
        socket.destroy();
        reject(new Error(`the proxy answered ${response.statusCode} ${response.statusMessage}`));
      })
      .end();
  });
}
