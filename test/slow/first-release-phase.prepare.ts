import "./first-release.prepare";
