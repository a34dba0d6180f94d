// Makes calls on the Strands SDK for the Go tests. The argument says what to
// connect to. Each line of stdin is a call, and is answered by a line of stdout:
// {value} or {error}, after a {chunk} for each piece of streamed output.
import { createInterface } from 'node:readline'
import { DockerSandbox } from '@strands-agents/sdk/sandbox/docker'
import { SshSandbox } from '@strands-agents/sdk/sandbox/ssh'

const { docker, ssh, mcp } = JSON.parse(process.argv[2])
const sandbox = docker ? new DockerSandbox(docker) : ssh && new SshSandbox(ssh)
const say = (line) => process.stdout.write(JSON.stringify(line) + '\n')

const methods = {
  execute: ({ text, options }) => sandbox.execute(text, options),
  executeCode: ({ text, language, options }) => sandbox.executeCode(text, language, options),
  async executeStreaming({ text, options }) {
    for await (const chunk of sandbox.executeStreaming(text, options)) {
      if (chunk.type === 'executionResult') return chunk
      say({ chunk })
    }
  },
  readFile: async ({ path }) => ({ content: Buffer.from(await sandbox.readFile(path)).toString('base64') }),
  writeFile: ({ path, content = '' }) => sandbox.writeFile(path, Buffer.from(content, 'base64')),
  removeFile: ({ path }) => sandbox.removeFile(path),
  listFiles: async ({ path }) => ({ entries: await sandbox.listFiles(path) }),
  async tool({ steps: [step] }) {
    const tool = sandbox.getTools().find(({ name }) => name === step.tool)
    return { seen: [await tool.invoke(step.input, {})] }
  },
  async agent({ steps }) {
    const { runAgent } = await import('./agent.js')
    return { seen: await runAgent(steps, sandbox, mcp) }
  },
}

for await (const line of createInterface({ input: process.stdin })) {
  const call = JSON.parse(line)
  try {
    say({ value: await methods[call.method](call) })
  } catch (error) {
    say({ error: `${error.name}: ${error.message}`, value: { stdout: error.stdout, stderr: error.stderr } })
  }
}
