// Makes tool calls with the MCP TypeScript SDK, which throws for a result that does not fit its
// tool's outputSchema. It prints a line for each tool.
// Its arguments are the URL and the working directory.
import assert from 'node:assert/strict'
import { Client } from '@modelcontextprotocol/sdk/client/index.js'
import { StreamableHTTPClientTransport } from '@modelcontextprotocol/sdk/client/streamableHttp.js'
import { AjvJsonSchemaValidator } from '@modelcontextprotocol/sdk/validation/ajv'

const [url, dir] = process.argv.slice(2)
const client = new Client({ name: 'e2e', version: '1' })
const errors = []
client.onerror = (error) => errors.push(error.message)
await client.connect(new StreamableHTTPClientTransport(new URL(url)))

const validators = {}
for (const { name, title, annotations, outputSchema } of (await client.listTools()).tools) {
  const hints = Object.keys(annotations).filter((hint) => annotations[hint] === true)
  console.log(`${name}: ${title}: ${hints.sort().join(' ')}`)
  validators[name] = new AjvJsonSchemaValidator().getValidator(outputSchema)
  assert(!validators[name]({ output: 1 }).valid, `the schema of ${name} allows anything`)
}

// Checks errors itself, as not every release of the SDK does.
async function call(name, input, expected) {
  const { structuredContent } = await client.callTool({ name, arguments: input })
  assert.equal(validators[name](structuredContent).errorMessage, undefined)
  assert.deepEqual(structuredContent, { ...structuredContent, ...expected })
  return structuredContent
}

await call('sandbox_bash', { command: 'echo hi; exit 3' }, { output: 'hi\n', exit_code: 3 })
await call('sandbox_bash', { command: 'seq 100000' }, { truncated: true })
await call('sandbox_bash', { command: 'sleep 600', timeout: 0.1 }, { timed_out: true })
await call('sandbox_bash', { command: 'git push origin main' }, { code: 'denied', exit_code: 126 })
await call('sandbox_execute_code', { language: 'sh', code: 'true' }, { exit_code: 0 })
await call('sandbox_file_editor', { command: 'create', path: `${dir}/a`, file_text: '' }, {})
await call('sandbox_file_editor', { command: 'view', path: `${dir}/absent` }, { code: 'not_found' })
const { job } = await call('sandbox_bash', { command: 'sleep 600', background: true }, { running: true })
await call('sandbox_job_output', { job, wait: 0 }, { running: true })
assert.equal((await call('sandbox_job_list', {}, {})).jobs[0].job, job)
await call('sandbox_job_stop', { job }, { running: false })
await call('sandbox_job_output', { job }, { running: false })
await call('sandbox_job_output', { job: 'absent' }, { code: 'not_found' })
for (const name of Object.keys(validators)) await call(name, name === 'sandbox_job_list' ? { job } : {}, { code: 'bad_input' })
await assert.rejects(client.callTool({ name: 'absent' }), { code: -32602 })

// The SDK reports a result for a cancelled call to onerror.
const abort = new AbortController()
const command = 'echo $$ >pid; exec sleep 600'
const cancelled = client.callTool({ name: 'sandbox_bash', arguments: { command } }, undefined, { signal: abort.signal })
await call('sandbox_bash', { command: 'until test -s pid; do sleep 0.05; done' }, { exit_code: 0 })
abort.abort()
await assert.rejects(cancelled)
await call('sandbox_bash', { command: 'while kill -0 $(cat pid); do sleep 0.05; done' }, { exit_code: 0 })
await client.ping()
assert.deepEqual(errors, [])
await client.close()
