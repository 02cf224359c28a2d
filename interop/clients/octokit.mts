// Creates argv[2] repositories with Octokit and its throttling plugin, and says which limit it met.
import { Octokit } from "@octokit/core";
import { throttling } from "@octokit/plugin-throttling";

function retryAfter(limit: string): (seconds: number) => boolean {
  return (seconds: number): boolean => {
    console.log(`met: ${limit} limit, for ${seconds} s`);
    return true;
  };
}

const Throttled = Octokit.plugin(throttling);
const octokit = new Throttled({
  auth: "dummy",
  baseUrl: process.env.SIMCTL_URL,
  throttle: { onRateLimit: retryAfter("primary"), onSecondaryRateLimit: retryAfter("secondary") },
});
for (let number = 0; number < Number(process.argv[2]); number++) {
  const answer = await octokit.request("POST /user/repos", { name: `repo-${number}` });
  console.log(`got: ${answer.data.name}`);
}
