// A small agent on a provider's SDK, which is given no settings: sdk.mjs anthropic|responses|chat
// Every other turn is streamed.
import { spawnSync } from 'node:child_process'

const schema = { type: 'object', properties: { command: { type: 'string' } } }
const prompt = { role: 'user', content: 'Go on.' }

function bash({ command }) {
  const { stdout, stderr } = spawnSync('sh', ['-c', command], { encoding: 'utf8' })
  return stdout + stderr
}

const agents = {
  async anthropic() {
    const { default: Anthropic } = await import('@anthropic-ai/sdk')
    const api = new Anthropic().messages
    const request = { model: 'scripted', max_tokens: 100, tools: [{ name: 'Bash', input_schema: schema }], messages: [prompt] }
    for (let stream = true; ; stream = !stream) {
      const { content } = await (stream ? api.stream(request).finalMessage() : api.create(request))
      const [{ text, id, input }] = content
      if (text) return text
      request.messages.push({ role: 'assistant', content }, { role: 'user', content: [{ type: 'tool_result', tool_use_id: id, content: bash(input) }] })
    }
  },

  async responses() {
    const { default: OpenAI } = await import('openai')
    const api = new OpenAI().responses
    const request = { model: 'scripted', tools: [{ type: 'function', name: 'Bash', parameters: schema }], input: [prompt] }
    for (let stream = true; ; stream = !stream) {
      const [item] = (await (stream ? api.stream(request).finalResponse() : api.create(request))).output
      if (item.type === 'message') return item.content[0].text
      request.input.push(item, { type: 'function_call_output', call_id: item.call_id, output: bash(JSON.parse(item.arguments)) })
    }
  },

  async chat() {
    const { default: OpenAI } = await import('openai')
    const api = new OpenAI().chat.completions
    const request = { model: 'scripted', tools: [{ type: 'function', function: { name: 'Bash', parameters: schema } }], messages: [prompt] }
    for (let stream = true; ; stream = !stream) {
      const [{ message }] = (await (stream ? api.stream(request).finalChatCompletion() : api.create(request))).choices
      if (message.content) return message.content
      const [call] = message.tool_calls
      request.messages.push(message, { role: 'tool', tool_call_id: call.id, content: bash(JSON.parse(call.function.arguments)) })
    }
  },
}

console.log(await agents[process.argv[2]]())
