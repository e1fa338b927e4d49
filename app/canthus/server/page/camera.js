// Sends the camera's frames to the tracker, one at a time, and shows each with its own answer.

import { openSocket, request } from "./api.js";
import { byId, showError } from "./dom.js";
import { list, paint } from "./faces.js";

let stopRunning = null;
let stops = 0;

export const cameraIsOn = () => Boolean(stopRunning);

export function stopCamera() {
  stops += 1;
  stopRunning?.();
  stopRunning = null;
  byId("camera").textContent = "Use the camera";
}

export async function toggleCamera(query) {
  if (stopRunning) return stopCamera();
  if (!navigator.mediaDevices) throw new Error("Browsers offer the camera only on localhost or over HTTPS.");
  const turn = ++stops;
  // A refused WebSocket gives no cause, so this empty request asks for the key if one is needed.
  await request("v1/detect", { method: "POST" }).catch((error) => {
    if (error.status !== 422) throw error;
  });
  const stream = await navigator.mediaDevices.getUserMedia({ video: { facingMode: "user" } }).catch((error) => {
    throw new Error(`The camera cannot be used: ${error.message}.`);
  });
  const video = Object.assign(document.createElement("video"), { srcObject: stream, muted: true, playsInline: true });
  await video.play();
  // The browser's question can outlast the user's wish.
  if (turn !== stops) return stream.getTracks().forEach((track) => track.stop());
  const [socket, frame] = [openSocket(`v1/track?${query}`), document.createElement("canvas")];
  stopRunning = () => {
    socket.onclose = socket.onmessage = null;
    socket.close();
    stream.getTracks().forEach((track) => track.stop());
  };
  byId("camera").textContent = "Stop the camera";

  const send = () => {
    [frame.width, frame.height] = [video.videoWidth, video.videoHeight];
    frame.getContext("2d").drawImage(video, 0, 0);
    frame.toBlob((jpeg) => socket.readyState === WebSocket.OPEN && socket.send(jpeg), "image/jpeg", 0.85);
  };
  let cause = null;
  socket.onopen = send;
  socket.onmessage = ({ data }) => {
    const answer = JSON.parse(data);
    cause = answer.detail;
    if (answer.faces) {
      paint(frame, answer);
      list(answer, false);
    }
    video.requestVideoFrameCallback(send);
  };
  socket.onclose = ({ reason }) => {
    stopCamera();
    showError(new Error(cause || reason || "The connection to the tracker closed."));
  };
}
