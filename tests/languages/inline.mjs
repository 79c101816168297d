// Runs the TypeScript example through the Automation API, which needs no language host.
import { LocalWorkspace } from "@pulumi/pulumi/automation/index.js";

const [command, stackName] = process.argv.slice(2);
const program = async () => ({ ...(await import("./index.ts")) });
const stack = await LocalWorkspace.selectStack(
  { projectName: "operators", stackName, program },
  { workDir: process.cwd() },
);
await stack[command]({ color: "never", onOutput: (text) => process.stdout.write(text) });
