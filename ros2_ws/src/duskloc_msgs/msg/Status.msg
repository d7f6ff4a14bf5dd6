# The localizer's answer to one image. It is published for every image that is processed, with a pose or without.

string INITIALIZING=initializing    # no pose yet
string TRACKING=tracking            # this image gave a pose
string COASTING=coasting            # the pose is carried over from earlier images
string OFF_MAP=off_map              # the map has no such view; odometry and vision carry the pose
string AMBIGUOUS=ambiguous          # the view fits more than one place
string LOST=lost

std_msgs/Header header              # the image's capture stamp, and the map's frame
string camera_name                  # the image's topic, on a robot with several cameras
string state
string reason                       # why this image gave no fix; empty when it did

bool has_pose
geometry_msgs/PoseWithCovariance camera   # the optical frame in the map, when has_pose
bool is_keyframe_pose               # retrieval alone: the pose is a map image's, not a measurement

uint32 inliers
int32 keyframe                      # the map image most like this one; -1 without a fix
float32 image_age                   # seconds from capture to this message
