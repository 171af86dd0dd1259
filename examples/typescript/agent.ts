// The Vercel AI SDK's tool approval, decided in Slack over plain HTTP: npm install && npx tsx agent.ts "REQUEST"
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import { generateText, tool, type ModelMessage, type ToolApprovalResponse } from "ai";
import { z } from "zod";

const { SAYSO_URL, SAYSO_TOKEN, OPENAI_BASE_URL, OPENAI_API_KEY } = process.env;
const model = createOpenAICompatible({ name: "llm", baseURL: OPENAI_BASE_URL!, apiKey: OPENAI_API_KEY })("gpt-5.5");
const conversation = crypto.randomUUID();

// Any error is thrown, so the tool does not run unless the claim is granted.
async function sayso(path: string, body?: object) {
  const headers = { Authorization: `Bearer ${SAYSO_TOKEN}` };
  const response = await fetch(`${SAYSO_URL}/v1/calls${path}`, { method: body ? "POST" : "GET", headers, body: JSON.stringify(body) });
  const answer = await response.json();
  if (!response.ok) throw new Error(answer.error);
  return answer;
}

const input = z.object({ service: z.string(), replicas: z.int() });
const ask = (id: string, args: unknown) =>
  sayso("", { key: `${conversation}:${id}`, tool: "restart", args, schema: z.toJSONSchema(input) });

const restart = tool({
  description: "Restart a service.",
  inputSchema: input,
  needsApproval: true,
  async execute(proposed, { toolCallId }) {
    const { id, args } = await ask(toolCallId, proposed); // After an edit, `args` is not what was proposed.
    await sayso(`/${id}/claim`, { tool: "restart", args });
    console.log(`RAN ${args.service} ${args.replicas}`);
    const result = `${args.service} was restarted with ${args.replicas} replicas.`;
    await sayso(`/${id}/result`, { result });
    return result;
  },
});

const messages: ModelMessage[] = [{ role: "user", content: process.argv[2] }];
for (;;) {
  const turn = await generateText({ model, tools: { restart }, messages });
  messages.push(...turn.response.messages);
  const content: ToolApprovalResponse[] = [];
  for (const part of turn.content.filter((part) => part.type === "tool-approval-request")) {
    let call = await ask(part.toolCall.toolCallId, part.toolCall.input);
    while (call.status === "waiting") call = await sayso(`/${call.id}?wait=25`);
    const approved = call.status === "approved";
    content.push({ type: "tool-approval-response", approvalId: part.approvalId, approved, reason: call.result ?? undefined });
  }
  if (!content.length) {
    console.log(turn.text);
    break;
  }
  messages.push({ role: "tool", content });
}
