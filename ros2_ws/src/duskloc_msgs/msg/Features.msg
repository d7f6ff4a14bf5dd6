# What the feature node finds in one image: all that the localizer needs, at a fraction of the image's size.

std_msgs/Header header              # the image's capture stamp and optical frame
sensor_msgs/CameraInfo camera       # of the image as it arrived; K is zero when there is no calibration
geometry_msgs/Pose offset           # these three as in Frame
string camera_name
float64 exposures 1.0
string extractor                    # the method and its model's hash; it must be the map's

float32[] place                     # of unit length, for retrieval
float32[] keypoints                 # x, y pairs in the image's pixels, strongest first
uint8[] descriptors                 # one row a keypoint
uint32 descriptor_length            # bytes in a row
bool binary                         # rows are packed bits; otherwise each byte is an int8
uint32 clear_keypoints              # how many of the first stand clear of sensor noise; 0 if unknown
float64 pixel_size                  # image pixels to one pixel of the reduced image that was searched
float64 brightness                  # mean of the image that the extractor saw, 0 to 1

bool is_repeat                      # the image is known to be the same as its camera's last
int64 followed_from                 # 0, or the stamp in nanoseconds of the image that optical flow brought these from
uint16[] followed_rows              # then, each keypoint's row in that image's message

uint8[] phash                       # empty unless the method uses it
float32[] histogram                 # likewise
