// The browser looks for an address's #anchor before the view that holds it is drawn.
benchlake.ScrollToAnchor = function ScrollToAnchor() {
  React.useEffect(() => void document.getElementById(location.hash.slice(1))?.scrollIntoView());
  return null;
};
