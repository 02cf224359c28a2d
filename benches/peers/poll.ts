// One k6 user: a status poll, then the pause.
import { sleep } from "k6";
import http from "k6/http";

const url: string = `${__ENV.URL}/jobs/1`;
const pause: number = Number(__ENV.PAUSE);

export default function (): void {
  http.get(url);
  if (pause > 0) {
    sleep(pause);
  }
}
