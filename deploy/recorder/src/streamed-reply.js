// Puts a streamed model reply together again.

/** @import { ModelReply, StreamEvent, Usage } from './elsium.js' */

export class StreamedReply {
  /** @type {string | undefined} */
  #model
  #text = ''
  /** @type {{ id: string, name: string, arguments: string }[]} */
  #toolCalls = []
  /** @type {{ usage: Usage, stopReason: string } | undefined} */
  #end

  /** @param {StreamEvent} event */
  add(event) {
    switch (event.type) {
      case 'message_start':
        this.#model = event.model
        break
      case 'text_delta':
        this.#text += event.text
        break
      case 'tool_call_start':
        this.#toolCalls.push({ ...event.toolCall, arguments: '' })
        break
      case 'tool_call_delta': {
        const call = this.#toolCalls.findLast(({ id }) => id === event.toolCallId)
        if (call) call.arguments += event.arguments
        break
      }
      case 'message_end':
        this.#end = { usage: event.usage, stopReason: event.stopReason }
        break
    }
  }

  /** @returns {ModelReply | undefined} Nothing if the stream broke off. */
  whole() {
    const message = { role: 'assistant', content: this.#text, toolCalls: this.#toolCalls }
    return this.#end && { message, model: this.#model, ...this.#end }
  }
}
