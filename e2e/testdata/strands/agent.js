import { Agent, McpClient, Model } from '@strands-agents/sdk'

// Asks for one tool a turn, and then ends. It keeps the results that it is shown.
export class ScriptedModel extends Model {
  seen = []

  constructor(steps) {
    super()
    this.steps = steps
  }

  getConfig() {
    return { modelId: 'scripted', contextWindowLimit: 200_000 }
  }

  updateConfig() {}

  async *stream(messages) {
    for (const block of messages.at(-1).content) {
      if (block.type !== 'toolResultBlock') continue
      this.seen.push(block.content.map((part) => part.text ?? JSON.stringify(part.json) ?? part.type).join('\n'))
    }
    const step = this.steps[this.seen.length]
    yield { type: 'modelMessageStartEvent', role: 'assistant' }
    if (step) {
      const start = { type: 'toolUseStart', name: step.tool, toolUseId: `step-${this.seen.length}` }
      yield { type: 'modelContentBlockStartEvent', start }
      yield { type: 'modelContentBlockDeltaEvent', delta: { type: 'toolUseInputDelta', input: JSON.stringify(step.input) } }
    } else {
      yield { type: 'modelContentBlockStartEvent' }
      yield { type: 'modelContentBlockDeltaEvent', delta: { type: 'textDelta', text: 'Done.' } }
    }
    yield { type: 'modelContentBlockStopEvent' }
    yield { type: 'modelMessageStopEvent', stopReason: step ? 'toolUse' : 'endTurn' }
  }
}

// Runs an agent on a sandbox or an MCP server, and returns what its model saw.
export async function runAgent(steps, sandbox, mcp) {
  const model = new ScriptedModel(steps)
  const client = mcp && new McpClient(mcp)
  try {
    await new Agent({ model, printer: false, ...(client ? { tools: [client] } : { sandbox }) }).invoke('Fix the test.')
  } finally {
    await client?.disconnect()
  }
  return model.seen
}
